"""Leases, their expiry, and the delays between attempts."""

import uuid
from collections import Counter

from tests.dispatchers.dispatching import add_webhook, admit_one, deliveries, fill, one_delivery
from waiting_room.dispatchers.courier import JITTER, Backoff
from waiting_room.dispatchers.ledger import Allowance
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.sql import SQL


async def take(ledger, lease_seconds):
    return await ledger.lease("webhook", "urgent", Allowance(10, 10, 100), lease_seconds)


async def record(ledger, leased, status):
    await ledger.run("record", [leased.id], [leased.lease], [status], [None], [0])


async def test_a_worker_that_lost_its_lease_cannot_write_the_result(
    api, dispatch, receiver, ledger
):
    await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    (slow,) = await take(ledger, lease_seconds=0)
    (successor,) = await take(ledger, lease_seconds=600)
    assert await take(ledger, lease_seconds=600) == []

    await record(ledger, slow, "failed")
    assert (await one_delivery(api))["status"] == "pending"
    await record(ledger, successor, "delivered")
    await record(ledger, slow, "pending")
    assert (await one_delivery(api))["status"] == "delivered"


async def test_a_lease_passes_over_rows_that_another_has_locked(
    api, dispatch, services, receiver, ledger
):
    await add_webhook(api, receiver)
    await fill(services, api, await api.create_queue(capacity=3), 3)
    await deliveries(api, 3, "pending")
    async with services.database.transaction(30) as other:
        locked = await other.exec_driver_sql("SELECT id FROM deliveries LIMIT 1 FOR UPDATE")
        leased = [each.id for each in await take(ledger, lease_seconds=600)]
    assert len(leased) == 2
    assert locked.scalar() not in leased


async def test_a_retry_by_hand_leaves_an_attempt_under_way_alone(api, dispatch, receiver, ledger):
    await add_webhook(api, receiver)
    await admit_one(api)
    delivery = await one_delivery(api, "pending")
    await take(ledger, lease_seconds=600)
    assert (await api.post(f"/deliveries/{delivery['id']}/retry")).status_code == 200
    assert await take(ledger, lease_seconds=600) == []


async def test_a_delivery_that_kills_every_worker_is_given_up(api, dispatch, receiver, ledger):
    await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    for attempt in 1, 2:
        assert [each.attempt for each in await take(ledger, lease_seconds=0)] == [attempt]
    dispatch.start(webhook_max_attempts=2)
    assert "worker was lost" in (await one_delivery(api, "failed"))["lastError"]


async def test_leasing_and_recording_read_only_their_rows_however_long_the_backlog(
    api, dispatch, receiver, ledger, monkeypatch
):
    """The statements are first planned while the table is tiny, as they are before a sale."""
    await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    await dispatch.sql("VACUUM ANALYZE deliveries")
    rows_read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname LIKE 'deliveries%'"""

    async def work():
        lease = uuid.uuid4()
        async with ledger._connection() as connection, connection.transaction():
            before = await connection.fetchval(rows_read)
            leased = await connection.fetch(
                SQL["lease"], "webhook", "urgent", *Allowance(9, 9, 100).arguments(), lease, 9
            )
            ids = [row["id"] for row in leased]
            for statement in ("load_calls", "load_pushes"):
                await connection.fetch(SQL[statement], ids)
            results = [(each, lease, "delivered", None, 0) for each in ids]
            await connection.fetch(SQL["record"], *zip(*results, strict=True))
            return len(ids), await connection.fetchval(rows_read) - before

    await work()
    await dispatch.sql(
        """INSERT INTO deliveries
            (tenant_id, queue_id, event_seq, channel, lane, recipient, destination)
        SELECT tenant_id, queue_id, event_seq, channel, lane, n, destination
        FROM deliveries, generate_series(1, 5000) AS n"""
    )
    monkeypatch.setattr("waiting_room.dispatchers.ledger.PLAN_SECONDS", 0)
    leased, read = await work()
    assert leased == 9 <= read < 200


async def test_several_workers_send_each_delivery_once(api, dispatch, services, receiver):
    await add_webhook(api, receiver, "ticket.joined")
    for _ in range(3):
        dispatch.start()
    await fill(services, api, await api.create_queue(capacity=0), 200)
    await deliveries(api, 200, "delivered", limit=1000)
    assert Counter(Counter(call.json["id"] for call in receiver.received).values()) == {1: 200}


def test_delays_have_jitter_and_the_last_one_repeats():
    backoff = Backoff([1, 10], max_attempts=9)
    for attempt, asked, least in [
        (1, 0, 1),
        (2, 0, 10),
        (8, 3, 10),
        (1, 90, 90),
        (1, 1e99, 86_400),
    ]:
        delays = {backoff.seconds_after(attempt, asked) for _ in range(20)}
        assert len(delays) > 1
        assert least <= min(delays) <= max(delays) <= least * (1 + JITTER)


def test_a_webhook_is_first_retried_within_5_seconds_and_then_for_a_day():
    settings = DispatchSettings()
    delays, retries = settings.webhook_retry_seconds, settings.webhook_max_attempts - 1
    assert delays[0] * (1 + JITTER) + settings.dispatch_sweep_seconds < 5
    assert sum(delays) + delays[-1] * (retries - len(delays)) >= 86_400
