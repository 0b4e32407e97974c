"""Tenants take turns, and a destination that keeps failing rests."""

from collections import Counter
from datetime import timedelta
from itertools import chain

import pytest

from support.providers import apns_error
from support.receiver import HANG, Receiver, Reply
from tests.dispatchers.dispatching import (
    NEVER,
    add_webhook,
    admit_one,
    deliveries,
    fill,
    one_delivery,
    phone,
    save_credentials,
)
from tests.support.api import eventually
from waiting_room.dispatchers import outbox
from waiting_room.dispatchers.breaker import Breaker
from waiting_room.dispatchers.deliveries import Deliveries, lane_health
from waiting_room.dispatchers.ledger import Allowance
from waiting_room.dispatchers.pollers import FanOut
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.webhook_courier import WebhookCourier

LAST_SEQ = 2**62


@pytest.fixture
def owe(services, dispatch):
    """Admits visitors, and tells that many new endpoints of them all in one batch."""

    async def owe(api, receiver, *, endpoints, visitors, events=("ticket.admitted",)):
        queue_id = await api.create_queue(capacity=visitors)
        await fill(services, api, queue_id, visitors)
        await api.events(queue_id, 2 * visitors)
        ids = [(await add_webhook(api, receiver, *events))["id"] for _ in range(endpoints)]
        async with services.database.transaction(30) as connection:
            await outbox.enqueue(connection, [(api.tenant.id, queue_id, 0, LAST_SEQ)])
        return ids

    return owe


@pytest.fixture
def rests_soon(monkeypatch):
    """After 5 failures, and with no probe until the test asks for them."""
    monkeypatch.setattr("waiting_room.dispatchers.breaker.FAILURES_BEFORE_REST", 5)
    monkeypatch.setattr("waiting_room.dispatchers.breaker.time", clock := Clock())
    return clock


class Clock:
    now = 0

    def monotonic(self):
        return self.now


async def rows_by_tenant(dispatch):
    return dict(await dispatch.sql("SELECT tenant_id, count(*) FROM deliveries GROUP BY 1"))


async def attempts_once_settled(dispatch, at_least):
    query = "SELECT sum(attempts) FROM deliveries HAVING count(lease) = 0 AND sum(attempts) >= $1"
    return (await eventually(lambda: dispatch.sql(query, at_least)))[0][0]


async def test_tenants_share_a_batch_equally_however_many_endpoints_they_have(
    api, stranger, owe, receiver, ledger
):
    many = await owe(api, receiver, endpoints=10, visitors=20)
    (one,) = await owe(stranger, receiver, endpoints=1, visitors=20)
    batch = await ledger.lease("webhook", "urgent", Allowance(20, 16, 100), 600)
    assert Counter(each.destination for each in batch) == {one: 10, **dict.fromkeys(many, 1)}

    held = {api.tenant.id: 98, stranger.tenant.id: 95}
    batch = await ledger.lease("webhook", "urgent", Allowance(20, 16, 100, {}, held), 600)
    assert Counter(each.tenant_id for each in batch) == {api.tenant.id: 2, stranger.tenant.id: 5}


async def test_a_tenants_many_endpoints_share_only_its_own_room(
    api, stranger, owe, receiver, ledger
):
    many = await owe(api, receiver, endpoints=10, visitors=20)
    (one,) = await owe(stranger, receiver, endpoints=1, visitors=20)
    batch = await ledger.lease("webhook", "urgent", Allowance(128, 16, 40), 600)
    assert Counter(each.destination for each in batch) == {one: 16, **dict.fromkeys(many, 2)}


def test_a_tenants_failing_endpoints_count_together():
    breaker, dead = Breaker(2), [f"w{n}" for n in range(19)]
    for destination in [*dead * 5, *["flaky"] * 4]:
        breaker.ended("noisy", destination, True)
    for _ in range(99):
        breaker.ended("other", "alone", True)
    assert breaker.resting() == ([], [])
    breaker.ended("noisy", dead[0], True)
    assert sorted(chain(*breaker.resting())) == sorted(dead)


async def test_endpoints_that_hang_leave_room_for_another_tenant(
    api, stranger, owe, dispatch, receiver, monkeypatch
):
    monkeypatch.setattr("waiting_room.dispatchers.pollers.MAX_HELD", 20)
    monkeypatch.setattr("waiting_room.dispatchers.pollers.TENANTS_ROOM", 10)
    async with Receiver(usual=HANG) as dead:
        await owe(api, dead, endpoints=20, visitors=5)
        dispatch.start(dispatch_timeout_seconds=NEVER, dispatch_lease_seconds=3 * NEVER)
        await eventually(lambda: len(dead.received) >= 10)
        await add_webhook(stranger, receiver)
        await admit_one(stranger)
        await one_delivery(stranger, "delivered")
        assert len(dead.received) == 10


async def test_a_failing_endpoint_rests_keeps_its_deliveries_and_is_taken_up_again(
    api, stranger, owe, dispatch, receiver, rests_soon
):
    async with Receiver(usual=Reply(404)) as failing:
        await owe(api, failing, endpoints=1, visitors=100)
        dispatch.start(webhook_max_attempts=5)
        await eventually(lambda: failing.received)
        await add_webhook(stranger, receiver)
        await admit_one(stranger)
        await one_delivery(stranger, "delivered")
        calls = await attempts_once_settled(dispatch, 5) - 1
        assert calls == len(failing.received) < 5 + WebhookCourier.concurrency

        for probes in (1, 2):
            rests_soon.now += 2
            assert await attempts_once_settled(dispatch, 1 + calls + probes) == 1 + calls + probes
        await deliveries(api, 100, "pending")

        failing.usual = Reply(200)
        rests_soon.now += 2
        await deliveries(api, 100, "delivered")
        assert len(failing.received) == calls + 2 + 100


async def test_a_probe_takes_the_newest_and_a_resting_endpoint_gets_nothing(
    api, owe, dispatch, receiver, ledger
):
    resting, probed = await owe(api, receiver, endpoints=2, visitors=3)
    newest = await admit_one(api)
    latest = await deliveries(api, 2, ticketId=newest["id"])
    allowance = Allowance(10, 10, 10, left_alone=[resting], to_probe=[probed])
    leased = [f"d{each.id:016x}" for each in await ledger.lease("webhook", "urgent", allowance, 9)]
    assert leased == [each["id"] for each in latest if each["recipient"] == probed]


async def test_a_failing_push_account_rests_alone(api, stranger, dispatch, apns, rests_soon):
    for tenant in (api, stranger):
        await save_credentials(tenant, "apns")
    apns.answer("dead", *[apns_error(503, "ServiceUnavailable")] * 7)
    queue_id = await api.create_queue(capacity=6)
    for _ in range(6):
        await api.join(queue_id, device=phone("apns", token="dead"))
    await deliveries(api, 6, "pending")
    dispatch.start(push_retry_seconds="1")
    assert await attempts_once_settled(dispatch, 6) == 6
    await dispatch.sql("UPDATE deliveries SET due_at = now()")

    await admit_one(stranger, device=phone("apns"))
    await one_delivery(stranger, "delivered")
    assert len(apns.sent_to("dead")) == 6
    rests_soon.now += 1
    assert await attempts_once_settled(dispatch, 8) == 8
    rests_soon.now += 1
    await deliveries(api, 6, "delivered")
    assert len(apns.sent_to("dead")) == 6 + 1 + 6


async def test_the_relay_leaves_a_large_fan_out_to_the_dispatchers(
    api, owe, dispatch, services, receiver
):
    await owe(api, receiver, endpoints=8, visitors=40)
    assert await rows_by_tenant(dispatch) == {api.tenant.id: 200}
    depths = {
        (each.channel, each.lane): each.depth for each in await lane_health(services.database)
    }
    assert depths["webhook", "urgent"] == sum(depths.values()) == 320

    dispatch.start(dispatch_sweep_seconds=NEVER)
    await deliveries(api, 320, "delivered", limit=1000)
    assert Counter(Counter(call.json["id"] for call in receiver.received).values()) == {8: 40}
    assert not await dispatch.sql("SELECT FROM fan_outs")


@pytest.fixture
def all_deferred(monkeypatch):
    monkeypatch.setattr(outbox, "INLINE_PER_EVENT", 0)
    monkeypatch.setattr(outbox, "INLINE_PER_BATCH", 0)


async def test_fan_outs_take_turns_among_tenants_with_admissions_first(
    api, stranger, owe, dispatch, receiver, ledger, all_deferred
):
    await owe(api, receiver, endpoints=5, visitors=3, events=("ticket.joined", "ticket.admitted"))
    await owe(stranger, receiver, endpoints=1, visitors=2)
    assert await FanOut(ledger, DispatchSettings()).poll()
    assert await rows_by_tenant(dispatch) == {api.tenant.id: 3, stranger.tenant.id: 2}
    assert {each["eventType"] for each in await deliveries(api, 3)} == {"ticket.admitted"}


async def test_a_fan_out_passes_over_erased_events(
    api, owe, dispatch, receiver, ledger, all_deferred
):
    await owe(api, receiver, endpoints=1, visitors=3)
    await dispatch.sql(
        "DELETE FROM events WHERE (queue_id, seq) = (SELECT queue_id, event_seqs[1] FROM fan_outs)"
    )
    await FanOut(ledger, DispatchSettings()).poll()
    assert await rows_by_tenant(dispatch) == {api.tenant.id: 2}


async def test_flushing_what_is_pending_takes_the_tenants_fan_outs_too(
    api, stranger, owe, dispatch, services, receiver, all_deferred
):
    for tenant in (api, stranger):
        await owe(tenant, receiver, endpoints=2, visitors=3)
    log = Deliveries(services.database, api.tenant.id)
    assert await log.flush("failed", timedelta(0)) == {}
    assert await log.flush("pending", timedelta(hours=1)) == {}
    assert await log.flush("pending", timedelta(0)) == {api.tenant.id: 6}
    assert [row[0] for row in await dispatch.sql("SELECT tenant_id FROM fan_outs")] == [
        stranger.tenant.id
    ] * 2
