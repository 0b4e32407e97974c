from itertools import pairwise
from random import Random

from waiting_room.gateway.pings import PING_SECONDS, TICK_SECONDS, PingTurns


class Socket:
    ping_turn = None


def test_pings_stay_between_half_a_wait_and_a_whole_one_apart_however_messages_fall():
    random, turns = Random(1), PingTurns()
    sockets = {Socket(): chance for chance in (0, 0.005, 0.02, 0.2, 1) for _ in range(20)}
    pinged_at = {socket: [] for socket in sockets}
    for socket in sockets:
        turns.add(socket)
    for tick in range(2000):
        due = turns.next_due()
        talking = [socket for socket, chance in sockets.items() if random.random() < chance]
        for socket in due + [socket for socket in talking if turns.take_early(socket)]:
            pinged_at[socket].append(tick * TICK_SECONDS)

    gaps = {b - a for times in pinged_at.values() for a, b in pairwise(times)}
    assert (min(gaps), max(gaps)) == (PING_SECONDS / 2 + TICK_SECONDS, PING_SECONDS)
    assert all(times[0] <= PING_SECONDS for times in pinged_at.values())
    assert len(list(turns)) == len(sockets)
