import asyncio

from sqlalchemy import event

from tests.support.api import bearer, eventually, problem_of
from tests.support.inspecting import relay, sql, tables_holding
from waiting_room.history import retention
from waiting_room.runtime import maintenance
from waiting_room.runtime import maintenance as loops

PHONE = {"platform": "fcm", "token": "phone"}


async def enforce_retention(services):
    await maintenance.enforce_retention(services.database, services.tombstones, services.audit)


async def ended_tickets(api, queue_id, count):
    tickets = []
    for _ in range(count):
        tickets.append(await api.join(queue_id, device=PHONE))
        await api.delete(f"/tickets/{tickets[-1]['id']}")
    return tickets


async def age(deployment, tickets, hours):
    await sql(
        deployment,
        "UPDATE tickets SET joined_at = joined_at - make_interval(hours => $2), "
        "ended_at = ended_at - make_interval(hours => $2) WHERE id = ANY ($1)",
        [ticket["id"] for ticket in tickets],
        hours,
    )


async def test_only_tickets_that_ended_before_their_queues_limit_are_erased(
    untended, untended_api, untended_services
):
    api = untended_api
    brief, usual = await api.create_queue(retention_days=1), await api.create_queue()
    old, recent = await ended_tickets(api, brief, 2)
    live, (elsewhere,) = await api.join(brief), await ended_tickets(api, usual, 1)
    for queue_id in brief, usual:
        await relay(untended_services, queue_id)
    await age(untended, [old, live, elsewhere], hours=25)
    await age(untended, [recent], hours=23)
    assert await tables_holding(untended, old["id"]) == {"tickets", "events", "devices"}
    deliveries = await api.all_of("/deliveries", ticketId=old["id"])
    delivery_count = "SELECT count(*) FROM deliveries WHERE queue_id = $1"
    ((count,),) = await sql(untended, delivery_count, brief)
    totals = (await api.stats(brief))["totals"]

    await enforce_retention(untended_services)

    assert not await tables_holding(untended, old["id"])
    assert await sql(untended, delivery_count, brief) == [(count - len(deliveries),)] != [(count,)]
    kept = [each["id"] for q in (brief, usual) for each in await api.all_of(f"/queues/{q}/tickets")]
    assert kept == [recent["id"], live["id"], elsewhere["id"]]
    assert (await api.stats(brief))["totals"] == totals
    poll = await api.get(f"/tickets/{old['id']}", headers=bearer(old["ticketToken"]))
    assert problem_of(poll) == (404, "not_found")
    assert problem_of(await api.access(old)) == (410, "session_ended")


async def test_each_batch_is_small_and_two_processes_may_share_the_work(
    untended, untended_api, untended_services, monkeypatch
):
    queue_id = await untended_api.create_queue(retention_days=1)
    tickets = await ended_tickets(untended_api, queue_id, 23)
    await relay(untended_services, queue_id)
    await age(untended, tickets, hours=25)
    monkeypatch.setattr(retention, "BATCH_SIZE", 5)
    batches = []

    @event.listens_for(untended_services.database.engine.sync_engine, "after_cursor_execute")
    def note(connection, cursor, statement, *_):
        if "DELETE FROM tickets" in statement and cursor.rowcount:
            batches.append((connection.get_transaction(), cursor.rowcount))

    await asyncio.gather(*(enforce_retention(untended_services) for _ in range(2)))
    transactions, sizes = zip(*batches, strict=True)
    assert (max(sizes), sum(sizes), len(set(transactions))) == (5, 23, len(sizes))
    assert await untended_api.all_of(f"/queues/{queue_id}/events") == []


async def test_a_deleted_queue_old_audit_entries_and_tombstones_go_in_their_time(
    untended, untended_api, untended_services
):
    api, services = untended_api, untended_services
    queue_id = await api.create_queue(retention_days=2)
    await ended_tickets(api, queue_id, 1)
    await api.delete(f"/queues/{queue_id}")
    await relay(services, queue_id)
    await services.tombstones.add(api.tenant.id, "ana")
    await api.get("/audit")

    async def left_after(table, moment, days):
        change = f"UPDATE {table} SET {moment} = now() - interval '{days} days'"
        await sql(untended, f"{change} WHERE tenant_id = $1", api.tenant.id)
        await enforce_retention(services)
        return table in await tables_holding(untended, api.tenant.id)

    for table, moment, days in [
        ("queues", "deleted_at", 2),
        ("tombstones", "erased_at", 2),
        ("audit", "at", 400),
    ]:
        assert await left_after(table, moment, days - 0.1)
        assert not await left_after(table, moment, days + 0.1)
    assert not await tables_holding(untended, queue_id[1:])


async def test_maintenance_enforces_retention_by_itself(untended, untended_api, untended_services):
    queue_id = await untended_api.create_queue()
    tickets = await ended_tickets(untended_api, queue_id, 1)
    await relay(untended_services, queue_id)
    await age(untended, tickets, hours=91 * 24)

    async def is_erased():
        return "tickets" not in await tables_holding(untended, tickets[0]["id"])

    stopping = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        group.create_task(loops.run(untended_services, stopping))
        await eventually(is_erased)
        stopping.set()
