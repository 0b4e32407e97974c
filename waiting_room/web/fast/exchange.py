"""One request on a fast path, and the bytes of its reply."""

import asyncio
import time
from collections.abc import Coroutine
from functools import lru_cache
from typing import Any

from waiting_room.web.fast.closing import ClosingHttpProtocol
from waiting_room.web.fast.uvicorn_internals import STATUS_LINE
from waiting_room.web.replies import Reply
from waiting_room.web.routes import Observer, Route


@lru_cache(maxsize=256)
def head_of(status: int, headers: tuple[tuple[str, str], ...]) -> bytes:
    return STATUS_LINE[status] + "".join(f"{name}: {value}\r\n" for name, value in headers).encode()


class Exchange:
    """Stands where uvicorn keeps its request cycle, so that pipelining and shutdown work."""

    __slots__ = (
        "_began_at",
        "_connection",
        "_observe",
        "disconnected",
        "keep_alive",
        "response_complete",
        "route",
    )
    response_started = False

    def __init__(
        self,
        connection: ClosingHttpProtocol,
        route: Route,
        keep_alive: bool,
        observe: Observer | None,
    ) -> None:
        self._connection = connection
        self._observe = observe
        self._began_at = time.monotonic() if observe else 0
        self.route = route
        self.keep_alive = keep_alive
        self.response_complete = False

    @property
    def message_event(self) -> asyncio.Event:
        """uvicorn sets this on disconnection. Here nothing waits for it."""
        return asyncio.Event()

    def reply_later(self, replying: Coroutine[Any, Any, Reply]) -> None:
        async def reply_when_ready() -> None:
            try:
                self.reply(await replying)
            except Exception:
                self.fail()

        # The server owns the task, and waits for it at shutdown.
        task = self._connection.loop.create_task(reply_when_ready())
        self._connection.tasks.add(task)
        task.add_done_callback(self._connection.tasks.discard)

    def fail(self) -> None:
        """While an exception that no route has answered is being handled."""
        self.reply(self.route.failure())

    def reply(self, reply: Reply) -> None:
        self.send(reply.status, head_of(reply.status, tuple(reply.headers)), reply.body)

    def send(self, status: int, head: bytes, body: bytes) -> None:
        self.response_complete = True
        if self._observe:
            self._observe(self.route, status, time.monotonic() - self._began_at)
        connection = self._connection
        transport = connection.transport
        if transport.is_closing():
            return
        date = connection.server_state.default_headers[0][1]
        closing = b"" if self.keep_alive else b"connection: close\r\n"
        length = b"" if status == 204 else b"content-length: %d\r\n" % len(body)
        transport.write(b"%bdate: %b\r\n%b%b\r\n%b" % (head, date, length, closing, body))
        if not self.keep_alive:
            transport.close()
        elif connection.pipeline or connection.last_words is not None:
            connection.on_response_complete()
