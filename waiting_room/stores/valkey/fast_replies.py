"""Takes over a connection that valkey-py has opened, and feeds its bytes straight to the parser.

The library's streams are a large part of what a small script call costs; the figures are in
docs/performance.md. Connecting, TLS, signing in, parsing and the kinds of error stay the library's.
"""

import asyncio
from typing import Any

from libvalkey import Reader, pack_command
from valkey.asyncio.connection import DefaultParser
from valkey.exceptions import ConnectionError, InvalidResponse, ValkeyError

_INCOMPLETE = object()


class FastReplies(asyncio.Protocol):
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._parser = Reader(InvalidResponse, DefaultParser.parse_error, notEnoughData=_INCOMPLETE)
        self._arrival: asyncio.Future[None] | None = None
        transport.set_protocol(self)

    @property
    def is_closed(self) -> bool:
        return self._transport.is_closing()

    def send(self, *words: Any) -> None:
        if not self.is_closed:
            self._transport.write(pack_command(words))

    async def read(self) -> Any:
        while (reply := self._parsed()) is _INCOMPLETE:
            if self.is_closed:
                raise ConnectionError("Connection closed by server.")
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        return reply

    async def read_all(self) -> list[Any]:
        """At least one message. Later ones wait in the kernel until the next call."""
        if not self.is_closed:
            self._transport.resume_reading()
        replies = [await self.read()]
        if not self.is_closed:
            self._transport.pause_reading()
        while (reply := self._parsed()) is not _INCOMPLETE:
            replies.append(reply)
        return replies

    def _parsed(self) -> Any:
        if isinstance(reply := self._parser.gets(), ValkeyError):
            raise reply
        return reply

    def data_received(self, data: bytes) -> None:
        self._parser.feed(data)
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._wake()

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)
