"""What may and may not happen while a batch of history is half written."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.support.api import eventually
from tests.support.inspecting import relay, sql, tables_holding
from waiting_room.history.relay import Superseded
from waiting_room.queues.tenant_removal import remove_tenant


@pytest.fixture
async def held(untended_api, untended_services, monkeypatch):
    """A relay that has written one join, and commits once `go_on` is set."""
    queue_id = await untended_api.create_queue(capacity=0)
    ticket = await untended_api.join(queue_id)
    reached, go_on = asyncio.Event(), asyncio.Event()

    async def hold(*_):
        reached.set()
        await go_on.wait()

    monkeypatch.setattr(untended_services.relay, "enqueue", hold)
    task = asyncio.create_task(relay(untended_services, queue_id))
    await asyncio.wait_for(reached.wait(), 30)
    yield SimpleNamespace(queue_id=queue_id, ticket=ticket, go_on=go_on, task=task)
    task.cancel()
    await asyncio.wait([task])


async def someone_waits_for_a_lock(deployment):
    waiting = (
        "SELECT 1 FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    return await sql(deployment, waiting)


async def test_a_change_of_settings_does_not_wait_for_it(held, untended_api):
    await untended_api.change(held.queue_id, message="Doors at ten")
    held.go_on.set()
    await held.task
    queue = (await untended_api.get(f"/queues/{held.queue_id}")).json()
    assert queue["message"] == "Doors at ten"
    assert len(await untended_api.all_of(f"/queues/{held.queue_id}/tickets")) == 1


async def test_a_second_relay_waits_and_writes_nothing_twice(held, untended, untended_services):
    second = asyncio.create_task(relay(untended_services, held.queue_id))
    await eventually(lambda: someone_waits_for_a_lock(untended))
    held.go_on.set()
    await asyncio.gather(held.task, second)
    joined = "SELECT totals ->> 'joined' FROM queues WHERE id = $1"
    assert await sql(untended, joined, held.queue_id) == [("1",)]


async def test_removing_the_tenant_leaves_nothing_of_it(held, untended, untended_services):
    owner = "SELECT tenant_id FROM queues WHERE id = $1"
    [(tenant_id,)] = await sql(untended, owner, held.queue_id)
    removal = asyncio.create_task(
        remove_tenant(
            untended_services.database,
            untended_services.tenants,
            untended_services.queues,
            tenant_id,
        )
    )
    await eventually(lambda: someone_waits_for_a_lock(untended))
    held.go_on.set()
    with pytest.raises(Superseded):
        await held.task
    await removal
    assert not await tables_holding(untended, held.ticket["id"])
