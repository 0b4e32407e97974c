"""What one visitor can make Valkey store."""

from collections import Counter
from contextlib import suppress

import pytest

from tests.capacity.rig import TENANT
from waiting_room.capacity.engine import device_record
from waiting_room.capacity.scripts import queue_keys
from waiting_room.errors import RateLimited, Unavailable
from waiting_room.model.ticket import CheckedDevice

MEMOS = 8


def phone(number, **fields):
    return CheckedDevice(**{"platform": "fcm", "token": f"{number:04096}"} | fields)


async def kinds(rig):
    return Counter(kind for _, kind, *_ in await rig.records())


async def test_an_identical_registration_makes_no_record(rig):
    await rig.create(capacity=0)
    ticket = await rig.join(subject="fan")
    for _ in range(50):
        await rig.engine.add_device(TENANT, ticket, "phone", phone(1))
        await rig.join(subject="fan", device=device_record(phone(1), "phone"))
        await rig.engine.remove_device(TENANT, ticket, "tablet")
    assert await kinds(rig) == {"ticket.joined": 1, "device.registered": 1}
    await rig.engine.add_device(TENANT, ticket, "phone", phone(1, locale="hr"))
    await rig.engine.add_device(TENANT, ticket, "phone", phone(1, locale="hr", platform="apns"))
    assert (await kinds(rig))["device.registered"] == 3


@pytest.mark.parametrize("way", ["put", "put and delete", "join"])
async def test_changes_of_device_are_bounded_until_history_has_them(rig, way):
    await rig.create(capacity=0)
    ticket, tokens = await rig.join(subject="fan"), iter(range(1000))

    async def accepted():
        count = 0
        for _ in range(30):
            device = phone(next(tokens))
            with suppress(RateLimited):
                if way == "join":
                    await rig.join(subject="fan", device=device_record(device, None))
                else:
                    await rig.engine.add_device(TENANT, ticket, "phone", device)
                count += 1
            if way == "put and delete":
                await rig.engine.remove_device(TENANT, ticket, "phone")
        return count

    assert await accepted() == 20
    await rig.set_clock(180)
    assert await accepted() == 0
    assert (await kinds(rig))["device.registered"] == 20
    await rig.relay()
    assert await accepted() == 3
    assert await rig.join(subject="fan") == ticket
    await rig.engine.add_device(TENANT, await rig.join(), "phone", phone(1))


async def test_repeated_joins_leave_few_memos_and_nothing_stays_behind(rig):
    await rig.create(capacity=0)
    tickets = {await rig.join(subject="fan", replay=f"key-{n}") for n in range(100)}
    keys = queue_keys(rig.queue_id)
    assert (len(tickets), await rig.valkey.command("HLEN", keys[MEMOS])) == (1, 21)

    await rig.engine.cancel(TENANT, tickets.pop(), "left")
    await rig.relay()
    await rig.set_clock(1200)
    await rig.sweep()
    assert await rig.valkey.command("EXISTS", *keys[1:6], *keys[7:]) == 0


async def test_one_backlog_leaves_memory_for_other_queues(rig):
    await rig.create(capacity=0)
    used = (await rig.valkey.command("INFO", "memory"))["used_memory"]
    await rig.valkey.command("CONFIG", "SET", "maxmemory", used + 4 * 2**20)
    try:
        with pytest.raises(Unavailable, match="History is too far behind"):
            for number in range(2000):
                ticket = await rig.join(device=device_record(phone(number), None))
                await rig.engine.cancel(TENANT, ticket, "left")
        await rig.valkey.command("SET", "another tenant's", "x" * 2**19)
        await rig.relay()
        assert await rig.status(await rig.join()) == "waiting"
    finally:
        await rig.valkey.command("CONFIG", "SET", "maxmemory", 0)
