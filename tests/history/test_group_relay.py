"""Many queues in one transaction: each gets what it would get alone, and none holds up the rest."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from tests.support.api import Api, eventually
from tests.support.inspecting import relay, sql, valkey_of
from waiting_room.capacity.engine import Join
from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.scripts import queue_keys
from waiting_room.errors import Unavailable
from waiting_room.history.group_relay import FEW_RECORDS, GroupRelay, Remainder
from waiting_room.history.relay import HISTORY_LOCKS, HistoryIsOlder, Superseded
from waiting_room.model.queue import QueueSettings
from waiting_room.runtime.maintenance import Maintenance

ONE_VISIT = ["ticket.joined", "ticket.admitted"]


class Room:
    def __init__(self, deployment, services, tenant_id):
        self.deployment, self.services, self.tenant_id = deployment, services, tenant_id
        self.grouped = GroupRelay(services.database, services.inspection, services.relay)
        self.relay_group = self.grouped.relay_group

    async def queue(self, visitors=1, capacity=5, tenant_id=None, **join):
        tenant_id = tenant_id or self.tenant_id
        settings = QueueSettings(name="Shop", capacity=capacity)
        queue_id, _ = await self.services.queues.create(tenant_id, settings)
        for _ in range(visitors):
            await self.services.engine.join(tenant_id, queue_id, Join(by_backend=True, **join))
        return queue_id

    async def sql(self, statement, *values):
        return await sql(self.deployment, statement, *values)

    async def events(self, queue_id):
        query = "SELECT type FROM events WHERE queue_id = $1 AND type LIKE 'ticket.%' ORDER BY seq"
        return [kind for (kind,) in await self.sql(query, queue_id)]

    async def backlog(self, queue_id):
        return (await self.services.queues.control.describe(None, queue_id)).backlog

    async def is_done(self, queue_id):
        return await self.events(queue_id) == ONE_VISIT and not await self.backlog(queue_id)

    @asynccontextmanager
    async def holding(self, statement, *values):
        connection = await asyncpg.connect(self.deployment.environment["database_url"])
        try:
            async with connection.transaction():
                await connection.execute(statement, *values)
                yield
        finally:
            await connection.close()

    async def poison(self, queue_id):
        """Its next event will collide with one that is there."""
        [(_, [first, *_]), *_] = (await self.grouped.inspection.peek(queue_id, 1)).entries
        await self.sql("INSERT INTO events VALUES ($1, $2, NULL, 'x', now())", queue_id, first.seq)

    @asynccontextmanager
    async def maintained(self, *queue_ids):
        services = self.services
        work = Maintenance(
            services.queues, services.tenants, self.grouped, services.recovery, services.comparison
        )
        task = asyncio.create_task(work.groups.run())
        for queue_id in queue_ids:
            work.wake(queue_id.encode())
        try:
            yield work
        finally:
            task.cancel()
            await asyncio.wait([task])
            await work.close()


@pytest.fixture
def room(untended, untended_services, untended_api):
    return Room(untended, untended_services, untended_api.tenant.id)


async def test_one_transaction_gives_each_queue_its_own_history(room, untended):
    stranger = untended.create_tenant().id
    shop = await room.queue(subject="ana", replay="key-1")
    desk = await room.queue(visitors=3, capacity=1, tenant_id=stranger)
    paused = await room.queue(visitors=0, capacity=9)
    await room.services.queues.control.steer(room.tenant_id, paused, "pause", key_id=None)
    ids = [shop, desk, paused]

    assert await room.relay_group(ids) == Remainder()

    commits = "SELECT count(DISTINCT xmin::text) FROM events WHERE queue_id = ANY ($1)"
    assert await room.sql(commits, ids) == [(1,)]
    assert [await room.backlog(each) for each in ids] == [0, 0, 0]
    tickets = """SELECT queue_id, tenant_id, status, subject, replay FROM tickets
        WHERE queue_id = ANY ($1) AND id LIKE 't' || substr(queue_id, 2) || '%' ORDER BY seq"""
    assert await room.sql(tickets, ids) == [
        (shop, room.tenant_id, "admitted", "ana", "key-1"),
        (desk, stranger, "admitted", None, None),
        (desk, stranger, "waiting", None, None),
        (desk, stranger, "waiting", None, None),
    ]
    rows = """SELECT totals ->> 'joined', levers ->> 'paused' FROM queues
        WHERE id = ANY ($1) ORDER BY number"""
    assert await room.sql(rows, ids) == [("1", None), ("3", None), (None, "true")]

    for tenant_id, queue_id in (room.tenant_id, shop), (stranger, desk):
        await room.services.engine.join(tenant_id, queue_id, Join(by_backend=True))
    await room.relay_group(ids)
    sums = """SELECT queue_id, joined, admitted, waiting, active, capacity,
            (SELECT sum(count) FROM tallies WHERE queue_id = intervals.queue_id)
        FROM intervals WHERE queue_id = ANY ($1) AND span_seconds = 0 ORDER BY joined"""
    assert await room.sql(sums, ids) == [(shop, 2, 2, 0, 2, 5, 2), (desk, 4, 1, 3, 1, 1, 1)]


async def test_deliveries_commit_with_the_group_and_stay_with_their_tenants(room, untended):
    async with Api(untended.url, untended.create_tenant()) as other:
        body = {"url": "https://shop.example/hooks", "events": ["ticket.admitted"]}
        endpoint = (await other.post("/webhooks", json=body)).json()["id"]
    tenant_id = other.tenant.id
    device = {"installation_id": "phone", "platform": "fcm", "token": "t", "digest": "d"}
    ids = [await room.queue(), await room.queue(device=device)]
    ids += [await room.queue(tenant_id=tenant_id) for _ in range(2)]
    await room.relay_group(ids)
    made = """SELECT deliveries.queue_id, tenant_id, recipient, type
        FROM deliveries JOIN events ON (events.queue_id, seq) = (deliveries.queue_id, event_seq)
        WHERE events.queue_id = ANY ($1) AND events.xmin = deliveries.xmin ORDER BY seq"""
    assert await room.sql(made, ids) == [
        (ids[1], room.tenant_id, "phone", "ticket.admitted"),
        (ids[2], tenant_id, endpoint, "ticket.admitted"),
        (ids[3], tenant_id, endpoint, "ticket.admitted"),
    ]


async def test_records_whose_trim_failed_are_stored_once(room, monkeypatch):
    cut, other = await room.queue(), await room.queue()
    trim = Inspection.trim

    async def fail_for_one(inspection, queue_id, *rest):
        if queue_id == cut:
            raise Unavailable("cut")
        return await trim(inspection, queue_id, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Inspection, "trim", fail_for_one)
        assert await room.relay_group([cut, other]) == Remainder(alone={cut})
    fresh = await room.queue()
    assert await room.relay_group([cut, other, fresh]) == Remainder()
    assert [await room.is_done(each) for each in (cut, other, fresh)] == [True] * 3


async def test_a_queue_with_many_records_is_left_to_itself(room):
    busy, thin = await room.queue(visitors=FEW_RECORDS + 1, capacity=0), await room.queue()
    assert await room.relay_group([busy, thin]) == Remainder(alone={busy})
    assert (await room.events(busy), await room.is_done(thin)) == ([], True)


async def test_a_locked_history_waits_for_a_later_group(room):
    locked, free = await room.queue(), await room.queue()
    async with room.holding(
        "SELECT pg_advisory_xact_lock($1, hashtext($2))", HISTORY_LOCKS, locked
    ):
        assert await room.relay_group([locked, free]) == Remainder(again={locked})
        assert (await room.events(locked), await room.is_done(free)) == ([], True)
    assert await room.relay_group([locked]) == Remainder()
    assert await room.is_done(locked)


@pytest.mark.parametrize("lock", ["FOR NO KEY UPDATE", "FOR UPDATE"])
async def test_a_row_that_is_being_changed_or_deleted_is_left_out(room, lock):
    locked, free = await room.queue(), await room.queue()
    async with room.holding(f"SELECT FROM queues WHERE id = $1 {lock}", locked):
        assert await room.relay_group([locked, free]) == Remainder(alone={locked})
        assert (await room.events(locked), await room.is_done(free)) == ([], True)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("UPDATE queues SET epoch = epoch + 1 WHERE id = $1", Superseded),
        ("UPDATE queues SET relayed_seq = 0 WHERE id = $1", HistoryIsOlder),
        ("DELETE FROM queues WHERE id = $1", HistoryIsOlder),
    ],
    ids=["restored", "older history", "no row"],
)
async def test_a_queue_whose_stores_disagree_is_left_out(room, change, refusal):
    odd, sound = await room.queue(), await room.queue()
    await relay(room.services, odd)
    await room.services.engine.join(room.tenant_id, odd, Join(by_backend=True))
    await room.sql(change, odd)
    assert await room.relay_group([odd, sound]) == Remainder(alone={odd})
    assert (await room.events(odd), await room.backlog(odd)) == (ONE_VISIT, 2)
    assert await room.is_done(sound)
    with pytest.raises(refusal):
        await room.services.relay.relay(odd)
    await room.services.queues.control.forget(odd)


async def test_a_record_that_cannot_be_read_stops_only_its_queue(room):
    garbled, sound = await room.queue(visitors=0), await room.queue()
    await relay(room.services, garbled)
    with valkey_of(room.deployment) as valkey:
        valkey.xadd(queue_keys(garbled)[6], {"recorded": 99, "v1": b"\xc1"})
    assert await room.relay_group([garbled, sound]) == Remainder(alone={garbled})
    assert await room.is_done(sound)
    await room.services.queues.control.forget(garbled)


async def test_a_queue_that_postgres_refuses_spoils_one_group_and_no_later_one(room):
    poisoned, first = await room.queue(), await room.queue()
    await room.poison(poisoned)
    groups = []

    async def relay_group(queue_ids):
        groups.append(queue_ids)
        return await room.relay_group(queue_ids)

    room.grouped.relay_group = relay_group
    async with room.maintained() as work:
        for queue_id in poisoned, first:
            work.groups.add(room.tenant_id, queue_id)
        await eventually(lambda: room.is_done(first))
        second = await room.queue()
        for queue_id in poisoned, second:
            work.wake(queue_id.encode())
        await eventually(lambda: room.is_done(second))
    assert groups == [[poisoned, first], [second]]
    assert await room.events(poisoned) == []
    await room.services.queues.control.forget(poisoned)


async def test_any_other_lock_holds_up_only_the_queue_that_needs_it(room):
    blocked, free = await room.queue(), await room.queue()
    tally = "INSERT INTO tallies VALUES ($1, 'wait', '0', 0)"
    async with room.maintained() as work:
        async with room.holding(tally, blocked):
            for queue_id in blocked, free:
                work.groups.add(room.tenant_id, queue_id)
            await eventually(lambda: room.is_done(free), seconds=15)
            assert await room.events(blocked) == []
        await eventually(lambda: room.is_done(blocked))


async def test_a_group_under_way_lets_settings_change_and_is_undone_by_a_new_epoch(
    room, untended_api, monkeypatch
):
    changed, retired = await room.queue(), await room.queue()

    async def meanwhile(*_):
        monkeypatch.undo()
        await untended_api.change(changed, message="Doors at ten")
        await room.sql("UPDATE queues SET epoch = epoch + 1 WHERE id = $1", retired)

    monkeypatch.setattr(room.services.relay, "enqueue", meanwhile)
    assert await room.relay_group([changed, retired]) == Remainder(alone={changed, retired})
    assert (await room.events(changed), await room.events(retired)) == ([], [])
    assert await room.relay_group([changed, retired]) == Remainder(alone={retired})
    assert await room.is_done(changed)
    assert (await untended_api.get(f"/queues/{changed}")).json()["message"] == "Doors at ten"
    await room.services.queues.control.forget(retired)


async def test_a_pause_is_in_history_when_it_is_acknowledged_beside_a_group(room, monkeypatch):
    queue_id, other = await room.queue(), await room.queue()
    pauses = []

    async def pause_meanwhile(*_):
        monkeypatch.undo()
        pause = room.services.steering.steer(room.tenant_id, queue_id, "pause", key_id=None)
        pauses.append(asyncio.create_task(pause))
        await eventually(lambda: room.sql("SELECT FROM pg_locks WHERE NOT granted"))

    monkeypatch.setattr(room.services.relay, "enqueue", pause_meanwhile)
    await room.relay_group([queue_id, other])
    await pauses[0]
    levers = "SELECT levers ->> 'paused' FROM queues WHERE id = $1"
    assert await room.sql(levers, queue_id) == [("true",)]
    assert await room.events(queue_id) == ONE_VISIT


async def test_instances_that_take_the_same_queues_in_any_order_store_each_event_once(room):
    ids = [await room.queue(visitors=0) for _ in range(8)]
    for _ in range(5):
        for queue_id in ids:
            await room.services.engine.join(room.tenant_id, queue_id, Join(by_backend=True))
        *rests, _ = await asyncio.gather(
            *map(room.relay_group, (ids, ids[::-1], ids[4:] + ids[:4])),
            relay(room.services, ids[3]),
        )
        assert [rest.alone for rest in rests] == [set()] * 3
    await room.relay_group(ids)
    assert [await room.events(each) for each in ids] == [ONE_VISIT * 5] * 8
    totals = "SELECT DISTINCT totals ->> 'admitted' FROM queues WHERE id = ANY ($1)"
    assert await room.sql(totals, ids) == [("5",)]
