from itertools import product

from waiting_room.capacity.outcomes import watched
from waiting_room.gateway.messages import Told

OPEN, PAUSED = ("open", None), ("paused", None)


def test_the_shortcut_for_a_move_agrees_with_the_whole_rule():
    states = [(None, None), ("waiting", None), ("waiting", 5), ("admitted", None)]
    moves = 0
    for (status, position), entry, notice in product(states, [False, 0, 4, 5, 6], [OPEN, PAUSED]):
        told = Told()
        told.status, told.position, told.notice = status, position, OPEN
        if told.has_only_moved(entry, notice):
            kind = told.news_in(watched("ticket", None, entry), notice)
            assert kind == (None if entry == position else "position_changed")
            assert (told.status, told.position, told.notice) == (status, entry, OPEN)
            moves += 1
    assert moves == 3
