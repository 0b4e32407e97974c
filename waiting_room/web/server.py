"""uvicorn's server, for a process whose own signal handlers decide when it stops."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

ACCEPTS_PER_TURN = 16
"""uvloop accepts one connection per listener and turn of the loop, so each is served many times.

With one, a busy worker keeps a reconnecting crowd waiting for many seconds.
"""


class Server(uvicorn.Server):
    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        copies = [each.dup() for each in sockets or () for _ in range(ACCEPTS_PER_TURN - 1)]
        await super().serve(sockets and sockets + copies)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
