"""The shortcut for a ticket that still waits, against the whole rule."""

from itertools import product

from waiting_room.capacity.outcomes import watched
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
