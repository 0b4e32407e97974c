"""What anyone can ask as often as they like does not cost a query each time."""

import secrets

import pytest
from sqlalchemy import event

from tests.support.api import Api, bearer
from tests.support.inspecting import relay
from tests.support.worker import worker_on
from waiting_room.model.ids import new_id

ASKED = 60


@pytest.fixture
async def counted(untended, untended_api, monkeypatch):
    """A client whose worker lists its queries in `.queries`, and forgets nothing with time."""
    monkeypatch.setattr("waiting_room.queues.tickets.REMEMBERED_SECONDS", 600)
    monkeypatch.setattr("waiting_room.stores.directory.KEPT_SECONDS", 600)
    async with worker_on(untended) as worker, Api(worker.url, untended_api.tenant) as api:
        api.queries, api.services = [], worker.services
        engine = worker.services.database.engine.sync_engine
        async with worker.services.database.transaction():
            pass
        event.listen(engine, "before_cursor_execute", lambda *call: api.queries.append(call[2]))
        yield api


async def test_made_up_queues_and_keys_share_one_query_each(counted):
    for _ in range(ASKED):
        assert (await counted.get(f"/queues/{new_id('q')}/status")).status_code == 404
        key = bearer(f"wr_pk_{secrets.token_hex(32)}")
        assert (
            await counted.post(f"/queues/{new_id('q')}/tickets", headers=key)
        ).status_code == 401
    assert len(counted.queries) == 2


async def test_a_queue_made_and_lost_since_that_query_is_not_taken_for_made_up(
    counted, untended_api
):
    await counted.get(f"/queues/{new_id('q')}/status")
    queue_id = await untended_api.create_queue()
    await counted.services.queues.control.forget(queue_id)
    assert (await counted.get(f"/queues/{queue_id}/status")).status_code == 503


async def test_an_ended_tickets_token_costs_a_few_queries_in_all(counted, untended_api):
    queue_id = await untended_api.create_queue()
    ticket = await untended_api.join(queue_id)
    await untended_api.release(ticket)
    await relay(counted.services, queue_id)
    counted.queries.clear()

    path, token = f"/tickets/{ticket['id']}", bearer(ticket["ticketToken"])
    for number in range(ASKED):
        assert (await counted.poll(ticket))["status"] == "completed"
        assert (await counted.delete(f"{path}/devices/{number}", headers=token)).status_code == 204
    assert len(counted.queries) == 3
