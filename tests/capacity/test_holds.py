"""Held slots and renewal on an always-on queue, on a clock that only the test moves."""

import pytest

from tests.capacity.rig import START_MS, TENANT
from waiting_room.capacity.scripts import queue_keys


async def held_and_active(rig):
    live = (await rig.describe()).snapshot
    return live.held, live.active


async def test_a_hold_lasts_30_seconds_and_its_end_admits_the_next(rig):
    await rig.create(always_on=True, capacity=1)
    first = await rig.enter("a")
    await rig.run_until(20)
    assert (await rig.enter("a"))["hold"] == first["hold"]
    assert await rig.enter("b") is None
    waiting = await rig.join()
    assert await rig.enter("a") is None
    await rig.run_until(60)
    assert [(at, kind) for at, _, kind in await rig.events()] == [(20, "joined"), (30, "admitted")]
    assert await rig.status(waiting) == "admitted"
    assert await rig.enter("a", cookie=first) is None
    assert await rig.valkey.command("EXISTS", *queue_keys(rig.queue_id)[13:15]) == 0


async def test_a_cookie_returns_past_a_line_but_not_past_a_pause(rig):
    await rig.create(always_on=True, capacity=2, claim_ttl_seconds=10)
    first, second = await rig.enter("a"), await rig.enter("b")
    await rig.join()
    await rig.set_clock(29)
    session = await rig.enter("a", cookie=first)
    assert (session.status, session.claim_by_ms) == ("admitted", None)
    assert session.idle_by_ms == START_MS + 329_000
    await rig.steer("pause")
    assert await rig.enter("b", cookie=second) is None
    assert (await rig.enter("a", cookie=first)).id == session.id
    assert await held_and_active(rig) == (1, 1)


async def test_a_cookie_whose_session_has_left_valkey_makes_no_second_one(rig):
    await rig.create(always_on=True, capacity=2)
    cookie = await rig.enter("a")
    await rig.engine.cancel(TENANT, (await rig.enter("a", cookie=cookie)).id, "revoked")
    await rig.relay()
    await rig.enter("a")
    assert (await rig.enter("a", cookie=cookie))["member"] != cookie["member"]
    assert await held_and_active(rig) == (1, 0)


async def test_an_address_has_20_holds(rig):
    await rig.create(always_on=True, capacity=21)
    assert all([await rig.enter("a", str(agent)) for agent in range(30)])
    assert await held_and_active(rig) == (20, 0)
    await rig.enter("b")
    assert [bool(await rig.enter("a", agent)) for agent in ("0", "19", "20")] == [True, True, False]


async def test_entry_may_use_ten_seconds_of_saved_pace_and_the_line_may_not(rig):
    await rig.create(always_on=True, capacity=100, admit_per_minute=60)
    await rig.set_clock(3600)
    cookies = [await rig.enter(str(address)) for address in range(12)]
    assert [bool(each) for each in cookies] == [True] * 10 + [False] * 2
    assert (await rig.enter("0", cookie=cookies[0])).status == "admitted"
    await rig.run_until(7200)
    tickets = [await rig.join() for _ in range(2)]
    assert [await rig.status(each) for each in tickets] == ["admitted", "waiting"]


async def test_sessions_count_towards_the_limit_on_an_address(rig):
    await rig.create(always_on=True, capacity=9, joins_per_address_per_minute=2)
    await rig.join(by_backend=False, address="a")
    for agent in "xyz":
        await rig.enter("a", agent, await rig.enter("a", agent))
    assert await held_and_active(rig) == (2, 2)


async def use_until(rig, ticket_id, seconds):
    while rig.now < seconds:
        await rig.run_until(rig.now + 10)
        ends_at_ms, _ = await rig.access(ticket_id)
    return (ends_at_ms - START_MS) / 1000


async def test_a_session_in_use_is_renewed_and_history_hears_once_a_length(rig):
    await rig.create(always_on=True, capacity=1, session_ttl_seconds=100)
    ticket_id = await rig.join()
    assert await use_until(rig, ticket_id, 400) == 500
    renewals = [each for each in await rig.records() if each[1] == "session.extended"]
    assert [round(each[0] / 1e6 - START_MS / 1000) for each in renewals] == [50, 150, 250, 350]
    await rig.run_until(500)
    assert await rig.status(ticket_id) == "session_expired: timeout"


async def test_a_client_that_keeps_its_first_cookie_keeps_its_session(rig):
    await rig.create(always_on=True, capacity=1, session_ttl_seconds=100, session_idle_seconds=50)
    cookie = await rig.enter("a")
    ticket_id = (await rig.enter("a", cookie=cookie)).id
    for seconds in (40, 80, 120):
        await rig.run_until(seconds)
        session = await rig.enter("a", cookie=cookie)
        assert (session.id, session.idle_by_ms) == (ticket_id, START_MS + (seconds + 50) * 1000)


@pytest.mark.parametrize("cause", ["line", "pause", "close", "off"])
async def test_renewal_stops(rig, cause):
    await rig.create(always_on=True, capacity=1, session_ttl_seconds=100, session_idle_seconds=50)
    ticket_id = await rig.join()
    await use_until(rig, ticket_id, 200)
    if cause == "line":
        await rig.join()
    else:
        await (rig.change(always_on=False) if cause == "off" else rig.steer(cause))
    assert await use_until(rig, ticket_id, 290) == 300
