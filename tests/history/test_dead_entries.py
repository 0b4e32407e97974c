"""The first list of tickets after a rush does not pay for the rush."""

import pytest

from tests.support.api import eventually
from tests.support.inspecting import relay
from waiting_room.history import dead_entries
from waiting_room.history.reader import FOLLOW_INDEXES

CROWD = 10
ENTRIES_READ = "SELECT pg_stat_get_xact_tuples_returned('tickets_in_order'::regclass)"


async def entries_read_for_the_first(services, queue_id, status):
    async with services.database.transaction() as connection:
        await connection.execute(FOLLOW_INDEXES)
        run = connection.exec_driver_sql
        before = (await run(ENTRIES_READ)).scalar_one()
        first = "SELECT id FROM tickets WHERE queue_id = $1 AND status = $2 ORDER BY seq LIMIT 1"
        await run(first, (queue_id, status))
        return (await run(ENTRIES_READ)).scalar_one() - before


@pytest.mark.parametrize("status", ["waiting", "admitted"])
@pytest.mark.parametrize(("every_events", "entries"), [(CROWD, 0), (CROWD * 10, CROWD)])
async def test_the_relay_marks_them_when_enough_has_happened(
    untended_api, untended_services, monkeypatch, status, every_events, entries
):
    monkeypatch.setattr(dead_entries, "EVERY_EVENTS", every_events)

    async def holds_for_a_new_crowd():
        queue_id = await untended_api.create_queue(capacity=CROWD if status == "admitted" else 0)
        tickets = [await untended_api.join(queue_id) for _ in range(CROWD)]
        await relay(untended_services, queue_id)
        for ticket in tickets:
            await untended_api.delete(f"/tickets/{ticket['id']}")
        await relay(untended_services, queue_id)
        return await entries_read_for_the_first(untended_services, queue_id, status) == entries

    # An older transaction that is still open keeps entries alive, and a vacuum removes them.
    await eventually(holds_for_a_new_crowd)
