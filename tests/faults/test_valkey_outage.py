"""Valkey is down, hangs, loses a reply or has no memory left."""

import asyncio
from functools import partial

import pytest

from tests.faults.rig import (
    UNAVAILABLE,
    answered,
    frozen,
    positions,
    refused_in_time,
    stopped,
    until_serving,
)
from tests.support.api import Api, bearer, body_of, eventually, problem_of


@pytest.mark.parametrize("outage", [stopped, frozen])
async def test_every_reply_is_a_quick_503_and_all_resumes_with_no_restart(rig, api, outage):
    queue_id = await api.create_queue()
    ended = await api.join(queue_id)
    await api.release(ended)
    inside, first, second = [await api.join(queue_id) for _ in range(3)]
    await rig.until_recorded(queue_id)
    processes = rig.instance.logged("process_started")
    rig.valkey.save()

    requests = [
        partial(api.access, inside),
        partial(api.access, ended),
        partial(api.get, f"/gate/{queue_id}", headers={"X-Session-Token": inside["sessionToken"]}),
        partial(api.delete, "/access", headers=bearer(ended["sessionToken"])),
        partial(api.get, f"/tickets/{first['id']}", headers=bearer(first["ticketToken"])),
        partial(api.get, f"/tickets/{ended['id']}"),
        partial(api.post, f"/queues/q{'0' * 16}/tickets"),
        partial(api.post, f"/queues/{queue_id}/resume"),
        partial(api.get, f"/queues/{queue_id}/status"),
        partial(api.get, "/readyz"),
    ]
    async with api.socket(first) as staying:
        await staying.until("state")
        with outage(rig.valkey):
            async with api.socket(second) as late:
                await asyncio.gather(*(refused_in_time(request, 2) for request in requests))
                assert await late.close_code() == 1013
            body_of(await api.get("/healthz"))

        body_of(await answered(partial(api.access, inside)))
        assert await positions(api, [first, second]) == [1, 2]
        await api.release(inside)
        await staying.until("admitted")
    assert rig.instance.logged("process_started") == processes


async def test_admissions_resume_with_the_first_heartbeat_after_an_outage(rig, api):
    queue_id = await api.create_queue(capacity=2)
    with frozen(rig.valkey):
        await asyncio.sleep(3.5)
    early = body_of(await answered(partial(api.post, f"/queues/{queue_id}/tickets")), 201)
    await rig.until_next_heartbeat()
    assert (await api.join(queue_id))["status"] == "admitted"
    assert (await api.poll(early))["status"] == "admitted"


async def test_scripts_that_valkey_forgot_are_loaded_again(rig, api):
    queue_id = await api.create_queue()
    inside = await api.join(queue_id)
    rig.valkey.command("SCRIPT", "FLUSH")
    body_of(await api.access(inside))
    assert (await api.join(queue_id))["position"] == 1


async def test_a_request_whose_reply_was_lost_is_safe_to_repeat(rig, api):
    queue_id = await api.create_queue(mode="operator")

    async def twice(path, lost, **options):
        rig.proxy.lose_replies(to=lost)
        assert problem_of(await api.post(path, **options)) == UNAVAILABLE
        rig.proxy.mend()
        return body_of(await answered(partial(api.post, path, **options)), 200)

    once = {"Idempotency-Key": "once"}
    await api.post(f"/queues/{queue_id}/call-next")  # so that Valkey knows both scripts
    line = [await api.join(queue_id)]
    line.append(await twice(f"/queues/{queue_id}/tickets", b"most_backlog", headers=once))
    assert await positions(api, line) == [1, 2]
    called = await twice(f"/queues/{queue_id}/call-next", b"label", headers=once)
    assert [ticket["id"] for ticket in called["data"]] == [line[0]["id"]]
    stats = await api.stats(queue_id)
    assert (stats["waiting"], stats["active"]) == (1, 1)


async def test_records_that_were_written_but_not_trimmed_reach_history_once(rig, api):
    queue_id = await api.create_queue(capacity=0)
    rig.proxy.hold(b"\xa5ended")
    line = [await api.join(queue_id) for _ in range(3)]
    await eventually(lambda: rig.proxy.is_holding)
    rig.proxy.cut()
    rig.proxy.mend()
    await rig.until_recorded(queue_id)
    await until_serving(api, queue_id)
    events = await api.events(queue_id, at_least=3)
    assert [event["data"]["ticketId"] for event in events] == [ticket["id"] for ticket in line]


@pytest.fixture
def fill_memory(rig):
    yield lambda: rig.valkey.command("CONFIG", "SET", "maxmemory", 1)
    rig.valkey.command("CONFIG", "SET", "maxmemory", 0)


async def test_full_memory_refuses_only_new_joins(rig, api, fill_memory):
    queue_id = await api.create_queue(claim_ttl_seconds=600)
    inside, first, second, third = [await api.join(queue_id, subject=f"fan-{n}") for n in range(4)]
    fill_memory()

    assert problem_of(await api.post(f"/queues/{queue_id}/tickets")) == UNAVAILABLE
    assert (await api.join(queue_id, subject="fan-2"))["id"] == second["id"]
    body_of(await api.access(inside))
    device = {"platform": "fcm", "token": "phone"}
    assert (await api.put(f"/tickets/{third['id']}/devices/1", json=device)).status_code == 204
    async with api.socket(first) as socket:
        await socket.until("state")
        await api.release(inside)
        await socket.until("admitted")
    assert (await api.delete(f"/tickets/{second['id']}")).status_code == 204
    await api.change(queue_id, capacity=2)
    assert (await api.poll(third))["status"] == "admitted"
    body_of(await api.post(f"/queues/{queue_id}/pause"))
    await api.events(queue_id, at_least=9)
    async with Api(api.url, rig.deployment.create_tenant()) as newcomer:
        await newcomer.create_queue()


async def test_a_queue_is_restored_while_memory_is_full(rig, api, fill_memory):
    queue_id = await api.create_queue(capacity=0)
    line = [await api.join(queue_id) for _ in range(3)]
    await rig.until_recorded(queue_id)
    fill_memory()
    rig.valkey.flush()
    await until_serving(api, queue_id)
    assert await positions(api, line) == [1, 2, 3]
