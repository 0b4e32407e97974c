"""When each socket is pinged. One timer serves them all, and pings one set at each tick.

A ping in the second half of its wait leaves early, in the same write as a message. In a moving
line that spares every ping its own packet.
"""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

TICK_SECONDS = 0.25
PING_SECONDS = 28
"""Below a proxy's idle timeout of 30 s, and above two rounds of positions."""


class Pinged(Protocol):
    ping_turn: int | None


Socket = TypeVar("Socket", bound=Pinged)


class PingTurns(Generic[Socket]):
    def __init__(self) -> None:
        self._count = int(PING_SECONDS / TICK_SECONDS)
        self._turns: list[set[Socket]] = [set() for _ in range(self._count)]
        self._now = 0
        self._added = 0

    def __iter__(self) -> Iterator[Socket]:
        return (socket for turn in self._turns for socket in turn)

    def add(self, socket: Socket) -> None:
        """In rotation, so that a crowd that arrives together is not pinged together."""
        self._added += 1
        self._place(socket, self._added % self._count)

    def remove(self, socket: Socket) -> None:
        if socket.ping_turn is not None:
            self._turns[socket.ping_turn].discard(socket)

    def next_due(self) -> list[Socket]:
        self._now = (self._now + 1) % self._count
        return list(self._turns[self._now])

    def take_early(self, socket: Socket) -> bool:
        """Whether to ping it now. Its next turn is then a whole wait away."""
        turn = socket.ping_turn
        if turn is None or (self._now - turn) % self._count <= self._count // 2:
            return False
        self.remove(socket)
        self._place(socket, self._now)
        return True

    def _place(self, socket: Socket, turn: int) -> None:
        socket.ping_turn = turn
        self._turns[turn].add(socket)
