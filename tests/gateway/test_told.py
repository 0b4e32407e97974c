"""The shortcut for a ticket that still waits, against the whole rule."""

from itertools import product
from types import SimpleNamespace

import pytest

from waiting_room.capacity.outcomes import watched
from waiting_room.gateway.audience import BATCH_SIZE, Audience
from waiting_room.gateway.messages import Told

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


@pytest.mark.parametrize(("sockets", "seconds"), [(1000, 1), (4000, 4), (20_000, 4)])
def test_news_for_all_is_planned_to_reach_any_crowd_within_four_seconds(sockets, seconds):
    audience = Audience(None, None, "tenant", "queue")
    audience._queue = SimpleNamespace(abandon_after_ms=1_800_000)
    audience._sockets, audience._hurried = dict.fromkeys(range(sockets)), sockets
    assert audience._batch_seconds() * sockets / BATCH_SIZE == pytest.approx(seconds)
