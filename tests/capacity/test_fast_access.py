"""Whenever fast_access.lua answers, access.lua alone must say the same and change no ticket."""

from collections import Counter
from contextlib import suppress
from random import Random

import msgpack
import pytest

from tests.capacity.rig import CLOCK, START_MS, TENANT
from waiting_room.capacity import scripts
from waiting_room.errors import Problem
from waiting_room.model.ids import member_of, new_member

RULES = {
    "claim_ttl_seconds": [None, None, 30],
    "session_idle_seconds": [None, None, None, 40],
    "access_cache_seconds": [0, 2, 5],
}


@pytest.fixture
def both(rig, monkeypatch):
    """Runs the fast path and then the plain way. Returns the latter's reply, and who answered."""
    fast = scripts._load("access", CLOCK, True)
    monkeypatch.setattr(scripts, "FAST_PATHS", {})
    plain = scripts._load.__wrapped__("access", CLOCK, True)
    ends_at = fast.source.index((scripts.LUA / "includes" / "time.lua").read_text())
    fast = scripts.Script(fast.source[:ends_at])

    async def run(members, tenant_id=TENANT):
        keys = scripts.queue_keys(rig.queue_id)
        args = {"members": members, "tenant_id": tenant_id, "beat_at": 0, "up_since": 0}
        before = [await rig.valkey.command("DUMP", key) for key in keys[1:]]
        quick = await rig.valkey.run(fast, keys, msgpack.packb(args))
        reply = msgpack.unpackb(await rig.valkey.run(plain, keys, msgpack.packb(args)))
        if quick:
            assert msgpack.unpackb(quick) == {"result": reply.get("result")}
            assert before == [await rig.valkey.command("DUMP", key) for key in keys[1:]]
        return reply, "fast" if quick else "plain"

    return run


async def test_it_agrees_with_the_plain_way_whatever_has_happened(rig, both):
    random, reached = Random(1), Counter()

    def rules():
        return {name: random.choice(values) for name, values in RULES.items()}

    for _ in range(30):
        await rig.create(capacity=4, session_ttl_seconds=60, max_extension_seconds=60, **rules())
        tickets = [await rig.join() for _ in range(7)]
        for _ in range(25):
            ticket = random.choice(tickets)
            match random.randrange(12):
                case 0:
                    await rig.change(**rules())
                case 1:
                    await rig.engine.cancel(TENANT, ticket, "revoked")
                case 2:
                    with suppress(Problem):
                        await rig.engine.extend(TENANT, ticket, START_MS + 90_000)
                case 3 | 4 | 5:
                    await rig.set_clock(rig.now + random.choice([0.5, 9.5, 29, 30]))
            members = [*map(member_of, tickets * 3), new_member()]
            reply, by = await both(random.sample(members, random.choice([1, 1, 2])))
            reached.update(
                (by, each if isinstance(each, str) else each[1]) for each in reply["result"]
            )
    assert set(reached) >= {
        *(("fast", seconds) for seconds in (0, 1, 2, 5)),
        *(("plain", result) for result in ("ended", "in_doubt", 2)),
    }


async def test_it_answers_for_no_queue_that_the_plain_way_refuses(rig, both):
    await rig.create(capacity=1)
    members, key = [member_of(await rig.join())], scripts.queue_keys(rig.queue_id)[0]
    assert (await both(members))[1] == "fast"
    assert await both(members, "n0000000000000002") == ({"refused": "not_found"}, "plain")

    state = msgpack.unpackb(await rig.valkey.command("HGET", key, "state"))
    await rig.valkey.command("HSET", key, "state", msgpack.packb(state | {"deleted": True}))
    assert await both(members) == ({"refused": "not_found"}, "plain")

    await rig.valkey.command("HSET", key, "state", msgpack.packb(state), "run_id", "another")
    assert await both(members) == ({"refused": "restoring"}, "plain")

    await rig.valkey.command("DEL", key)
    assert await both(members) == ({"refused": "missing"}, "plain")
