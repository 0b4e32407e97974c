"""A crowd on a queue that it is given, as the demo uses it."""

import asyncio
from collections import Counter
from itertools import islice

import pytest

from tests.support.api import eventually
from waiting_room_admin.simulation.client import Client, Refused
from waiting_room_admin.simulation.crowd import Crowd, run_crowd
from waiting_room_admin.simulation.plan import USUAL_MIX, Kind, Plan


def people(count, **plan):
    return list(islice(Plan(visitors=count, arrival_seconds=60, **plan).people(), count))


def test_a_seed_fixes_the_people():
    assert people(50, seed=7) == people(50, seed=7)
    assert [p.kind for p in people(50, seed=7)] != [p.kind for p in people(50, seed=8)]


def test_people_follow_the_plan():
    crowd = people(10_000, purchase_seconds=100)
    kinds = Counter(person.kind for person in crowd)
    assert {kind: round(count / 500) * 5 for kind, count in kinds.items()} == USUAL_MIX
    assert sum(p.purchase_seconds for p in crowd) / 10_000 == pytest.approx(100, rel=0.03)
    assert sum(p.arrives_after_seconds < 15 for p in crowd) == pytest.approx(5000, rel=0.03)
    assert max(p.arrives_after_seconds for p in crowd) < 60


async def test_each_kind_ends_in_its_own_way(api):
    queue_id = await api.create_queue(capacity=20, session_ttl_seconds=5, claim_ttl_seconds=4)
    await api.post(f"/queues/{queue_id}/pause")
    plan = Plan(visitors=20, purchase_seconds=0.1, mix=dict.fromkeys(Kind, 1))
    async with Client(api.url, api.tenant.api_key) as client:
        crowd = Crowd(client, queue_id, plan)
        running = asyncio.create_task(crowd.run())
        await api.events(queue_id, 20)
        await api.post(f"/queues/{queue_id}/resume")
        await running
    await api.events(queue_id, 60)
    kinds = {visitor.ticket_id: visitor.person.kind for visitor in crowd.visitors}
    tickets = await api.all_of(f"/queues/{queue_id}/tickets")
    assert {(kinds[each["id"]], each["status"], each["reason"]) for each in tickets} == {
        (Kind.BUYER, "completed", None),
        (Kind.POLLER, "completed", None),
        (Kind.RECONNECTOR, "completed", None),
        (Kind.DAWDLER, "session_expired", "timeout"),
        (Kind.NO_SHOW, "session_expired", "unclaimed"),
    }
    assert not any(visitor.socket_failures for visitor in crowd.visitors)


async def test_an_endless_crowd_keeps_coming_and_leaves_when_cancelled(api):
    queue_id = await api.create_queue(capacity=2)
    plan = Plan(visitors=6, purchase_seconds=0.05, mix={Kind.BUYER: 1}, endless=True)
    running = asyncio.create_task(run_crowd(api.url, api.tenant.publishable_key, queue_id, plan))

    async def stats_show(test):
        return test(await api.stats(queue_id))

    await eventually(lambda: stats_show(lambda stats: stats["totals"]["completed"] > 12))
    await api.post(f"/queues/{queue_id}/pause")
    await eventually(lambda: stats_show(lambda stats: stats["waiting"] == 6))
    running.cancel()
    await asyncio.wait([running])
    stats = await api.stats(queue_id)
    assert (stats["waiting"], stats["active"]) == (0, 0)


async def test_a_crowd_goes_home_when_the_queue_closes(api):
    queue_id = await api.create_queue(capacity=0)
    plan = Plan(visitors=10, arrival_seconds=1)
    running = asyncio.create_task(run_crowd(api.url, api.tenant.api_key, queue_id, plan))
    await api.events(queue_id, 3)
    await api.post(f"/queues/{queue_id}/close", json={"reason": "sold_out"})
    await asyncio.wait_for(running, 30)


async def test_a_queue_that_opens_later_turns_the_crowd_away(api):
    queue_id = await api.create_queue(opens_at="2099-01-01T00:00:00Z")
    async with Client(api.url, api.tenant.api_key) as client:
        crowd = Crowd(client, queue_id, Plan(visitors=2, arrival_seconds=0))
        await crowd.run()
    assert [visitor.was_turned_away for visitor in crowd.visitors] == [True, True]


async def test_a_refusal_ends_the_crowd_with_its_cause(api):
    queue_id = await api.create_queue(join_policy="backend")
    with pytest.raises(Refused, match="403"):
        await run_crowd(api.url, api.tenant.publishable_key, queue_id, Plan(visitors=3))
