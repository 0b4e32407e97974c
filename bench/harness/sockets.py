"""A lean client of a ticket's WebSocket, so that a load generator can hold 20,000 of them.

It reads only what servers here send: whole, unmasked frames below 64 KiB.
"""

import asyncio
import time
from typing import Self, cast

import orjson

from bench.harness.client import HOST, REPLY_SECONDS, Json

TEXT, CLOSE, PING, PONG = 0x81, 0x88, 0x89, 0x8A
ABNORMAL_CLOSURE = 1006
ADDRESSES_PER_CLIENT = 4
"""Past 14,000 sockets on one address, Linux takes milliseconds to find each a free port."""
NOTHING = b"{}"
POSITION = b'{"type":"position_changed"'
BARE_PING, BARE_PONG = bytes([PING, 0]), bytes([PONG, 0x80, 0, 0, 0, 0])
HANDSHAKE = (
    "GET /tickets/{id}/ws?token={ticketToken} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)

# When a position was received, and the position.
Trace = list[tuple[float, int]]


def source_addresses(count: int = ADDRESSES_PER_CLIENT) -> list[str]:
    return [f"127.0.0.{2 + number}" for number in range(count)]


class SocketClosed(ConnectionError):
    def __init__(self, code: int) -> None:
        super().__init__(f"the socket closed with {code}")
        self.code = code


class TicketSocket(asyncio.Protocol):
    state: Json
    """The first message."""

    def __init__(self, trace: Trace | None) -> None:
        self._trace = trace
        self._unread = b""
        self._upgraded = False
        self._close_code = ABNORMAL_CLOSURE
        self._latest = NOTHING
        self._messages: asyncio.Queue[Json | None] = asyncio.Queue()

    @classmethod
    async def open(
        cls, port: int, ticket: Json, source: str = HOST, trace: Trace | None = None
    ) -> Self:
        """Returns once the server has sent the ticket's state. Positions go to `trace`."""
        async with asyncio.timeout(REPLY_SECONDS):
            transport, socket = await asyncio.get_running_loop().create_connection(
                lambda: cls(trace), HOST, port, local_addr=(source, 0)
            )
            try:
                transport.write(HANDSHAKE.format_map(ticket).encode())
                socket.state = await socket.receive()
            except BaseException:
                transport.abort()
                raise
        return socket

    @property
    def position(self) -> int | None:
        return cast(int | None, orjson.loads(self._latest).get("position"))

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def receive(self) -> Json:
        """The first message, then those after the wait. Raises SocketClosed after the last."""
        if (message := await self._messages.get()) is None:
            raise SocketClosed(self._close_code)
        return message

    async def admission(self) -> Json:
        """The first message that shows the ticket no longer waiting."""
        message = self.state
        while message["status"] == "waiting":
            message = await self.receive()
        return message

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._messages.put_nowait(None)

    def data_received(self, data: bytes) -> None:
        if self._took_position(data):
            return
        data = self._unread + data
        if not self._upgraded:
            head, end, rest = data.partition(b"\r\n\r\n")
            if not end:
                self._unread = data
                return
            if not head.startswith(b"HTTP/1.1 101"):
                self.close()
                return
            self._upgraded, data = True, rest
        while len(data) >= 2:
            start, length = (4, int.from_bytes(data[2:4])) if data[1] == 126 else (2, data[1])
            if len(data) < start + length:
                break
            self._frame(data[0], data[start : start + length])
            data = data[start + length :]
        self._unread = data

    def _took_position(self, data: bytes) -> bool:
        """The short way for nearly all that arrives: one position, perhaps with a ping behind."""
        if self._unread or self._trace is not None or not data.startswith(POSITION, 2):
            return False
        end = 2 + data[1]
        if data[end:] == BARE_PING:
            self._transport.write(BARE_PONG)
        elif len(data) != end:
            return False
        self._latest = data[2:end]
        return True

    def _frame(self, kind: int, payload: bytes) -> None:
        if kind == TEXT:
            is_first, self._latest = self._latest == NOTHING, payload
            if self._trace is not None and (position := self.position):
                self._trace.append((time.time(), position))
            if is_first or not (payload.startswith(POSITION) or b'"waiting",' in payload):
                self._messages.put_nowait(orjson.loads(payload))
        elif kind in (PING, CLOSE) and self.is_open:
            # A client must mask its frames, and a mask of zeros changes nothing.
            head = [PONG if kind == PING else CLOSE, 0x80 | len(payload), 0, 0, 0, 0]
            self._transport.write(bytes(head) + payload)
            if kind == CLOSE:
                self._close_code = int.from_bytes(payload[:2])
                self.close()
