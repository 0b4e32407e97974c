"""Ends a connection so that the client gets every reply that it is owed, in order.

uvicorn alone drops the replies of a client that has shut down its sending side, sends a 400 ahead
of earlier replies, and closes on unread input, which resets the connection under the last reply.
"""

import time
from functools import partial
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from waiting_room.web.fast.other_upgrades import DecliningHttpProtocol
from waiting_room.web.fast.uvicorn_internals import STATUS_LINE, RequestResponseCycle


def refusal(status: int, text: str = "") -> bytes:
    return (
        b"%bcontent-type: text/plain; charset=utf-8\r\ncontent-length: %d\r\n"
        b"connection: close\r\n\r\n%b" % (STATUS_LINE[status], len(text), text.encode())
    )


class ClosingHttpProtocol(DecliningHttpProtocol):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.active_at = time.monotonic()
        self.last_words: bytes | None = None
        """Set once no more requests are taken. They follow the last reply."""
        self.is_lingering = False
        """All is sent. Input is dropped until the client closes, or a deadline does."""
        self._has_input_ended = False
        self._arriving: Any = None
        """The cycle of the request whose head has come, but not yet all of its body."""
        self._running: RequestResponseCycle | None = None

    def send_400_response(self, msg: str) -> None:
        self.finish(refusal(400, msg))

    def eof_received(self) -> bool:  # type: ignore[override]
        self._has_input_ended = True
        if self.is_lingering:
            return False
        self.finish(b"")
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        # uvicorn tells only the newest request, which may be one that waits behind this.
        if self._running:
            _disconnect(self._running)
            self._running.transport, self._running = self.transport, None
        super().connection_lost(exc)

    def finish(self, last_words: bytes) -> None:
        """Answers the requests that have arrived whole, then sends `last_words` and hangs up."""
        if self.last_words is not None:
            return
        self.last_words = last_words
        is_answering = self.is_answering
        if self._arriving is None:
            pass
        elif self.pipeline:
            self.pipeline.popleft()
        elif self._arriving.response_started:
            self.last_words = b""
        else:
            _disconnect(self._arriving)
            is_answering = False
        if not is_answering:
            self.on_response_complete()

    def on_response_complete(self) -> None:
        if self.transport.is_closing() or self.is_lingering:
            return
        self.flow.resume_reading()
        if self.pipeline:
            self.start_request(*self.pipeline.pop())
        elif self.last_words is not None:
            self.transport.write(self.last_words)
            self.hang_up()

    def hang_up(self) -> None:
        if self.transport.is_closing() or self.is_lingering:
            return
        if self._has_input_ended or not (self._arriving or self.last_words):
            self.transport.close()
            return
        self.is_lingering, self.last_words = True, b""
        self.pipeline.clear()
        self.transport.write_eof()
        self.flow.resume_reading()

    def start_request(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running, cycle.transport = cycle, _Outlet(self)  # type: ignore[assignment]
        if cycle.scope["http_version"] != "1.1":
            cycle.waiting_for_100_continue = False
        elif cycle.waiting_for_100_continue:
            app = partial(_close_unless_continued, cycle, app)
        super().start_request(cycle, app)


class _Outlet:
    """What a request's cycle has in place of the transport."""

    def __init__(self, connection: ClosingHttpProtocol) -> None:
        self._connection = connection
        self.close = connection.hang_up

    def is_closing(self) -> bool:
        return self._connection.is_lingering or self._connection.transport.is_closing()

    def write(self, data: bytes) -> None:
        if not self.is_closing():
            self._connection.active_at = time.monotonic()
            self._connection.transport.write(data)


def _disconnect(cycle: Any) -> None:
    cycle.disconnected = True
    cycle.message_event.set()


async def _close_unless_continued(
    cycle: RequestResponseCycle, app: ASGIApp, scope: Scope, receive: Receive, send: Send
) -> None:
    """A client that is not told to continue may never send its body, but its next request."""

    async def send_reply(message: Message) -> None:
        if cycle.waiting_for_100_continue and cycle.more_body:
            cycle.keep_alive = False
        await send(message)

    await app(scope, receive, send_reply)
