import asyncio

import pytest

from tests.capacity.rig import TENANT


async def estimate(rig, position):
    return (await rig.describe()).snapshot.estimated_wait_seconds(position)


async def steady_sale(rig, seconds):
    """One of fifty sessions ends each second. Returns the tickets that are left, in order."""
    await rig.create(capacity=50)
    tickets = list(await asyncio.gather(*(rig.join() for _ in range(500))))
    assert await estimate(rig, 100) is None
    for second in range(1, seconds + 1):
        await rig.set_clock(second)
        await rig.engine.complete(TENANT, tickets.pop(0))
    return tickets


async def test_the_estimate_follows_the_flow_and_the_capacity_and_is_null_in_a_pause(rig):
    await steady_sale(rig, 120)
    assert await estimate(rig, 100) == pytest.approx(100, rel=0.05)
    await rig.change(capacity=100)
    assert await estimate(rig, 100) == pytest.approx(50, rel=0.05)
    await rig.steer("pause")
    assert await estimate(rig, 100) is None


async def test_a_burst_of_releases_does_not_make_the_estimate_jump(rig):
    tickets = await steady_sale(rig, 120)
    before = await estimate(rig, 300)
    await rig.set_clock(121)
    for ticket in tickets[:50]:
        await rig.engine.complete(TENANT, ticket)
    await rig.set_clock(122)
    await rig.sweep()
    assert await estimate(rig, 300) == pytest.approx(before, rel=0.05)


async def test_polls_slow_down_with_distance_but_never_miss_a_claim(rig):
    await rig.create(capacity=1)
    snapshot = (await rig.describe()).snapshot
    assert [snapshot.poll_after_seconds(p) for p in (1, 400, 4521, 10**6)] == [2, 6, 15, 30]
    await rig.change(claim_ttl_seconds=12)
    assert (await rig.describe()).snapshot.poll_after_seconds(10**6) == 4


async def test_there_is_no_estimate_from_the_first_few_releases_of_a_rush(rig):
    await rig.create(capacity=100)
    tickets = await asyncio.gather(*(rig.join() for _ in range(300)))
    await rig.set_clock(60)
    await rig.engine.complete(TENANT, tickets[0])
    assert await estimate(rig, 100) is None
    for ticket in tickets[1:30]:
        await rig.engine.complete(TENANT, ticket)
    assert await estimate(rig, 100) == pytest.approx(200, rel=0.25)


async def test_the_estimate_knows_that_no_session_outlives_its_window(rig):
    tickets = await steady_sale(rig, 20)
    await rig.set_clock(1000)
    await rig.engine.complete(TENANT, tickets[0])
    assert await estimate(rig, 50) <= 1200
