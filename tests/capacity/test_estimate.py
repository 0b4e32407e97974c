"""What the scripts learn of a sale. bench/tests/test_estimate.py holds the accuracy over many."""

import asyncio

import msgpack
import pytest
from pytest import approx

from tests.capacity.rig import START_MS, TENANT, at
from waiting_room.capacity.scripts import KEY_NAMES, queue_keys


async def snapshot(rig):
    return (await rig.describe()).snapshot


async def estimate(rig, position):
    return (await snapshot(rig)).estimated_wait_seconds(position)


async def wait_range(rig, position):
    return (await snapshot(rig)).estimator.at(position)[1]


async def join(rig, count):
    return list(await asyncio.gather(*(rig.join() for _ in range(count))))


async def complete_each_second(rig, tickets, seconds):
    for _ in range(seconds):
        await rig.set_clock(rig.now + 1)
        await rig.engine.complete(TENANT, tickets.pop(0))


async def steady_sale(rig, **settings):
    """One of twenty sessions ends each second. Returns the tickets that are left, in order."""
    await rig.create(capacity=20, session_ttl_seconds=200, **settings)
    tickets = await join(rig, 600)
    await complete_each_second(rig, tickets, 300)
    return tickets


async def test_the_first_to_wait_is_told_the_guess(rig):
    await rig.create(capacity=10, expected_session_seconds=200)
    await join(rig, 10)
    joined = await rig.engine.join(TENANT, rig.queue_id, {})
    seconds, (low, high) = joined.ticket_state.queue.estimator.at(30)
    # Three turnovers, and a little more since all sessions have only just begun.
    assert seconds == approx(620, rel=0.15)
    assert 200 < low < 500 and 800 < high < 1300


async def test_with_no_guess_the_range_is_wide_and_ends_where_the_settings_do(rig):
    await rig.create(capacity=10, session_ttl_seconds=600)
    await join(rig, 11)
    low, high = await wait_range(rig, 20)
    assert low < 150 and 800 < high <= 2 * 600


async def test_a_pre_queue_has_a_range_from_the_opening(rig):
    await rig.create(capacity=2, pre_queue_opens_at=at(0), opens_at=at(60))
    await join(rig, 10)
    assert await wait_range(rig, 5) is None
    await rig.set_clock(60)
    low, high = await wait_range(rig, 5)
    assert 0 < low < high <= 2 * 1200


@pytest.mark.parametrize("guess", [None, 2, 180])
async def test_sessions_overrule_any_guess(rig, guess):
    await steady_sale(rig, expected_session_seconds=guess)
    assert await estimate(rig, 100) == approx(100, rel=0.07)
    low, high = await wait_range(rig, 100)
    assert low < 100 < high < 2 * low


async def test_the_estimate_follows_the_capacity_and_is_null_when_admissions_stop(rig):
    await steady_sale(rig)
    await rig.change(capacity=40)
    assert await estimate(rig, 200) == approx(100, rel=0.1)
    await rig.change(capacity=10)
    # Thirty sessions too many must end first, which takes most of one session's time.
    assert await estimate(rig, 50) == approx(115, rel=0.1)
    await rig.steer("pause")
    assert (await snapshot(rig)).estimator.at(100) == (None, None)
    await rig.steer("resume")
    await rig.change(capacity=0)
    assert (await snapshot(rig)).estimator.at(100) == (None, None)


async def test_a_burst_of_releases_moves_the_estimate_little(rig):
    tickets = await steady_sale(rig)
    before = await estimate(rig, 200)
    for ticket in tickets[:20]:
        await rig.engine.complete(TENANT, ticket)
    await rig.run_until(rig.now + 2)
    assert await estimate(rig, 200) == approx(before, rel=0.1)


async def test_sessions_that_do_not_end_lengthen_the_estimate(rig):
    await rig.create(capacity=50, session_ttl_seconds=300, expected_session_seconds=30)
    await join(rig, 200)
    await rig.run_until(310)
    assert await estimate(rig, 75) == approx(600, rel=0.15)


async def test_no_shows_free_a_slot_at_the_claim_deadline(rig):
    await rig.create(capacity=50, claim_ttl_seconds=10, expected_session_seconds=100)
    await join(rig, 2000)
    await rig.run_until(200)
    assert await estimate(rig, 500) == approx(100, rel=0.15)


async def test_people_who_leave_shorten_the_wait(rig):
    await rig.create(capacity=1000, admit_per_minute=60, expected_session_seconds=10)
    tickets = await join(rig, 300)
    for second in range(1, 41):
        await rig.run_until(second)
        for _ in range(2):
            await rig.engine.cancel(TENANT, tickets.pop(), "left")
    # Two of about 240 leave each second: ln(1 + 180 / 120) * 120.
    assert await estimate(rig, 180) == approx(110, rel=0.1)


async def test_operator_mode_has_a_range_from_the_first_call(rig):
    await rig.create(mode="operator")
    await join(rig, 40)
    await rig.run_until(30)
    assert await wait_range(rig, 10) is None
    for call in range(1, 21):
        await rig.run_until(30 * call)
        await rig.engine.call_next(TENANT, rig.queue_id, 1, None, None)
        low, high = await wait_range(rig, 10)
        assert low < 300 < high
    assert await estimate(rig, 10) == approx(300, rel=0.05)
    await rig.steer("pause")
    await rig.run_until(1200)
    await rig.steer("resume")
    assert await estimate(rig, 10) == approx(300, rel=0.05)


async def test_a_state_of_the_first_release_has_an_estimate_at_once(rig):
    await rig.create(mode="operator")
    await join(rig, 20)
    await rig.engine.call_next(TENANT, rig.queue_id, 1, None, None)
    key = queue_keys(rig.queue_id)[0]
    state = msgpack.unpackb(await rig.valkey.command("HGET", key, "state"))
    for name in ("calls", "outlook", "flow_at", "flow_since"):
        del state[name]
    meter = {"at": START_MS, "age": 200, "exposure": 200, "departures": 100, "turnover": 100}
    await rig.valkey.command("HSET", key, "state", msgpack.packb(state | {"meter": meter}))
    await rig.valkey.command("HDEL", key, "flow")
    assert await estimate(rig, 5) == 10


async def test_a_sample_of_first_estimates_comes_back_with_the_admissions(rig):
    await rig.create(capacity=20, session_ttl_seconds=200, expected_session_seconds=20)
    tickets = await join(rig, 220)
    await rig.sweep()
    told_key = queue_keys(rig.queue_id)[KEY_NAMES.index("told")]
    assert await rig.valkey.command("HLEN", told_key) == 50
    await rig.engine.cancel(TENANT, tickets.pop(-2), "left")
    assert await rig.valkey.command("HLEN", told_key) == 49
    await complete_each_second(rig, tickets, 199)
    assert await rig.valkey.command("HLEN", told_key) == 0

    told = [each.detail["told"] for each in await rig.records() if "told" in (each.detail or ())]
    assert [(each["position"], each["waited_ms"], each["visitors"]) for each in told] == [
        (position, position * 1000, 4) for position in range(3, 199, 4)
    ]


async def test_polls_slow_down_with_distance_but_never_miss_a_claim(rig):
    await rig.create(capacity=1)
    queue = await snapshot(rig)
    assert [queue.poll_after_seconds(p) for p in (1, 400, 4521, 10**6)] == [2, 6, 15, 30]
    await rig.change(claim_ttl_seconds=12)
    assert (await snapshot(rig)).poll_after_seconds(10**6) == 4


@pytest.mark.parametrize("window", [1, 7, 366 * 86_400])
@pytest.mark.parametrize("guess", [None, 1, 366 * 86_400])
@pytest.mark.parametrize("claim", [None, 1, 10**6])
async def test_odd_settings_still_give_a_range(rig, window, guess, claim):
    settings = {"expected_session_seconds": guess, "claim_ttl_seconds": claim}
    await rig.create(capacity=3, session_ttl_seconds=window, **settings)
    tickets = await join(rig, 40)
    for step in range(12):
        await rig.set_clock(step // 3 * 0.7 + step // 10 * 40)
        await rig.engine.complete(TENANT, tickets[step])
        for position in (1, 2, 10**6):
            seconds, (low, high) = (await snapshot(rig)).estimator.at(position)
            assert 0 <= low <= seconds <= high
