"""uvicorn's server, for a process whose own signal handlers decide when it stops."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from waiting_room.web.fast.uvicorn_internals import HttpProtocol

ACCEPTS_PER_TURN = 16
"""uvloop accepts one connection per listener and turn of the loop, so each is served many times.

With one, a busy worker keeps a reconnecting crowd waiting for many seconds.
"""


class _PlainHttpProtocol(HttpProtocol):
    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has shut down its sending side still waits for its reply."""
        if not self.is_answering or self.cycle.more_body:
            return False
        self.cycle.keep_alive = False
        return True


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        if config.http == "auto":
            config.http = _PlainHttpProtocol
        super().__init__(config)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        copies = [each.dup() for each in sockets or () for _ in range(ACCEPTS_PER_TURN - 1)]
        await super().serve(sockets and sockets + copies)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
