"""The shortcuts for a ticket that still waits, against the whole rule and the whole view."""

from itertools import product

import orjson
import pytest

from waiting_room.capacity.outcomes import watched
from waiting_room.gateway.fast_states import WaitingStates
from waiting_room.gateway.messages import Told
from waiting_room.model.ids import new_id, new_member, ticket_id_of
from waiting_room.model.queue import QueueSnapshot
from waiting_room.queues.tickets import Tickets

OPEN, PAUSED = ("open", None), ("paused", None)


def test_a_ticket_that_still_waits_is_told_only_of_news_or_a_move():
    states = [(None, None), ("waiting", None), ("waiting", 5), ("admitted", None)]
    entries, shortcuts = [False, 0, 4, 5, 6, [1, 2]], 0
    for (status, position), entry, notice in product(states, entries, [OPEN, PAUSED]):
        told = Told()
        told.status, told.position, told.notice = status, position, OPEN
        if told.still_waits(entry):
            move = None if entry == position else "position_changed"
            kind = told.news_in(watched("ticket", None, entry), notice)
            assert kind == (move if notice == OPEN else "state")
            assert (told.status, told.position, told.notice) == (status, entry, notice)
            shortcuts += 1
    assert shortcuts == 12


@pytest.mark.parametrize("status", ["open", "paused"])
@pytest.mark.parametrize("flow", [None, 0.01])
def test_a_waiting_state_is_the_tickets_own_view(status, flow):
    queue = QueueSnapshot(
        now_ms=1,
        tenant_id=new_id("n"),
        mode="capacity",
        status=status,
        waiting=200_000,
        active=8,
        longest_poll_seconds=30,
        abandon_after_ms=1,
        message='Row "ž" is sold out',
        capacity=10,
        flow=flow,
    )
    tickets, queue_id = Tickets(None, None, None, None), new_id("q")
    states = WaitingStates(tickets, queue_id, queue)
    for position in (150_000, 1, 900, 3):
        ticket_id = ticket_id_of(queue_id, new_member())
        view = tickets.view(watched(ticket_id, queue, position))
        assert states.of(ticket_id, position) == orjson.dumps({"type": "state", **view})
