"""The private names of valkey-py that we use. Its version is capped, and a test checks each."""

import ssl
from collections.abc import Mapping
from typing import Any

from libvalkey import pack_command
from valkey._parsers.libvalkey import NOT_ENOUGH_DATA
from valkey.asyncio import Connection
from valkey.exceptions import ConnectionError


class BareConnection(Connection):
    _parser: Any
    _reader: Any
    _writer: Any

    def __init__(self, tls: ssl.SSLContext | None, **options: Any) -> None:
        # Deadlines are the caller's, and cover connecting and waiting for a turn too.
        super().__init__(socket_timeout=None, lib_name=None, lib_version=None, **options)
        self._tls = tls

    def _connection_arguments(self) -> Mapping[str, Any]:
        """Shares one TLS context. The library's class loads every root certificate each time."""
        return {**super()._connection_arguments(), "ssl": self._tls}

    @property
    def is_open(self) -> bool:
        """The library's own check costs a turn of the loop."""
        return self.is_connected and not (self._writer.is_closing() or self._reader.at_eof())

    async def disconnect(self, nowait: bool = True) -> None:
        # Over TLS the socket would stay open for a goodbye, which a frozen server never says.
        if self.is_connected:
            self._writer.transport.abort()
        await super().disconnect(nowait=True)

    def send(self, *words: Any) -> None:
        if not self.is_open:
            raise ConnectionError("Connection closed by server.")
        self._writer.write(pack_command(words))

    async def read_messages(self, timeout_seconds: float) -> list[Any]:
        """Empty if none came in time. Later ones wait in the kernel until the next call."""
        if self.is_open:
            self._writer.transport.resume_reading()
        if (first := await self.read_response(timeout=timeout_seconds)) is None:
            return []
        if self.is_open:
            self._writer.transport.pause_reading()
        messages = [first, *iter(self._parser._reader.gets, NOT_ENOUGH_DATA)]
        for message in messages:
            if isinstance(message, Exception):
                raise message
        return messages
