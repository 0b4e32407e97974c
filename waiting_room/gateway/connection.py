"""One socket, as a protocol with no task and no buffer of its own.

uvicorn's own costs 27 KiB for each idle socket, with compression off.
"""

import asyncio
from typing import Any, Protocol, cast

from websockets import frames

from waiting_room.gateway.handshake import open_socket
from waiting_room.gateway.messages import PONG, Close, Told, read_message
from waiting_room.gateway.pings import PingTurns
from waiting_room.gateway.pooled_parsers import Parser, ParserPool
from waiting_room.gateway.short_frames import is_bare_pong, text_frame

FRAME_ALLOWANCE = 100
"""Frames that a client may send from one of our pings to the next: pings and fragments count."""
FEED_BYTES = 1024
_PING = frames.Frame(frames.Opcode.PING, b"").serialize(mask=False)


class Owner(Protocol):
    """What a socket needs of the hub."""

    parsers: ParserPool
    pings: PingTurns["Connection"]

    def welcome(self, socket: "Connection", token: str | None) -> None: ...
    def authenticate(self, socket: "Connection", token: str) -> None: ...
    def await_hang_up(self, socket: "Connection") -> None: ...
    def forget(self, socket: "Connection") -> None: ...


class Connection(Told, asyncio.Protocol):
    __slots__ = (
        "_allowance",
        "_hub",
        "_parser",
        "_pongs_owed",
        "_transport",
        "has_token",
        "is_closing",
        "ping_turn",
        "ticket_id",
        "was_heard",
    )

    def __init__(self, hub: Owner, **_: Any) -> None:
        """uvicorn also passes its configuration and state, which a socket has no use for."""
        super().__init__()
        self._hub = hub
        self._parser: Parser | None = None
        self._allowance = FRAME_ALLOWANCE
        self._pongs_owed = 0
        self.ticket_id = ""
        self.ping_turn: int | None = None
        self.has_token = False
        self.is_closing = False
        self.was_heard = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_closing = True
        self._hub.forget(self)

    def pause_writing(self) -> None:
        # The client has stopped reading. It gets the whole state when it connects again.
        self.abort()

    def data_received(self, data: bytes) -> None:
        if self.is_closing:
            return
        if self.ping_turn is None:
            self._open(data)
            return
        is_first_since_ping, self.was_heard = not self.was_heard, True
        if is_first_since_ping and self._parser is None and is_bare_pong(data):
            return
        parser = self._parser or self._hub.parsers.borrow()
        # In small pieces, so that a flood meets its limit before it is parsed.
        for start in range(0, len(data), FEED_BYTES):
            if not self.is_closing:
                self._feed(parser, data[start : start + FEED_BYTES])
        self._parser = self._hub.parsers.give_back(parser)

    def _open(self, request: bytes) -> None:
        opening = open_socket(request)
        self._transport.write(opening.response)
        if opening.ticket_id is None:
            self.is_closing = True
            self._transport.close()
            return
        self.ticket_id = opening.ticket_id
        self._hub.welcome(self, opening.token)

    def _feed(self, parser: Parser, data: bytes) -> None:
        frame_count, messages, answer = parser.feed(data)
        self._allowance -= frame_count
        if self._allowance < 0 and parser.is_open:
            self.close(Close.TOO_MANY, "too many messages")
            return
        self._write(answer)
        if not parser.is_open:
            self._finish()
        for message in messages:
            if not self.is_closing:
                self._on_message(message)

    def _on_message(self, text: bytes) -> None:
        kind, token = read_message(text)
        if not self.has_token:
            self._hub.authenticate(self, token)
        elif kind == "ping" and self.status is None:
            self._pongs_owed += 1  # `state` comes first
        elif kind == "ping":
            self.send(PONG)
        elif kind is None:
            self.close(Close.UNEXPECTED, "a message must be a JSON object with a type")

    def send(self, message: bytes) -> None:
        frame = text_frame(message)
        if self.was_heard and self._hub.pings.take_early(self):
            self.ping(after=frame)
        else:
            self._write(frame)
        if self._pongs_owed:
            self._pongs_owed -= 1
            self.send(PONG)

    def ping(self, after: bytes = b"") -> None:
        self.was_heard, self._allowance = False, FRAME_ALLOWANCE
        self._write(after + _PING)

    def close(self, code: int, reason: str = "") -> None:
        payload = frames.Close(code, reason).serialize()
        self._write(frames.Frame(frames.Opcode.CLOSE, payload).serialize(mask=False))
        self._finish()

    def abort(self) -> None:
        self.is_closing = True
        self._transport.abort()

    def _write(self, data: bytes) -> None:
        if data and not self.is_closing and not self._transport.is_closing():
            self._transport.write(data)

    def _finish(self) -> None:
        # Reading goes on until the client hangs up: closing on unread data would reset the
        # connection, and could take the close frame with it.
        if not self.is_closing and not self._transport.is_closing():
            self.is_closing = True
            self._transport.write_eof()
            self._hub.await_hang_up(self)
