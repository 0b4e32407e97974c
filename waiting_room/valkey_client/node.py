"""The connections to one server."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any, cast

from valkey.asyncio import Connection, Valkey
from valkey.exceptions import ResponseError

from waiting_room.valkey_client.fast_replies import FastReplies
from waiting_room.valkey_client.url import Address, Login

MOST_CONCURRENT_COMMANDS = 32
_REPLY_TYPES: dict[Any, Any] = dict(Valkey().response_callbacks)
"""By command, what turns its reply into the Python type that suits it."""


class _Connection(Connection):
    """Shares one TLS context. The library's own class loads every root certificate each time."""

    def __init__(self, tls: ssl.SSLContext | None, **options: Any) -> None:
        # Deadlines are the caller's, and cover connecting and waiting for a turn too.
        super().__init__(socket_timeout=None, lib_name=None, lib_version=None, **options)
        self._tls = tls
        self._replies: FastReplies | None = None

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "ssl": self._tls}

    async def opened(self) -> FastReplies:
        """Connects, unless the last connection is still open."""
        if self._replies is None or self._replies.is_closed:
            await self.close()
            await self.connect()  # type: ignore[no-untyped-call]
            assert self._writer
            self._replies = FastReplies(cast(asyncio.Transport, self._writer.transport))
        return self._replies

    async def close(self) -> None:
        self._replies = None
        # Over TLS, waiting would be for the server's goodbye, which a frozen one never says.
        await self.disconnect(nowait=True)


class Node:
    def __init__(self, address: Address, login: Login) -> None:
        self.address = address
        self._login = login
        self._connections: list[_Connection] = []
        self._idle: list[_Connection] = []
        # Per server, so that one that hangs holds up no command meant for another.
        self._turns = asyncio.Semaphore(MOST_CONCURRENT_COMMANDS)

    async def execute(self, *words: Any, asking: bool = False) -> Any:
        """Sends the command once. `asking` is for a slot that the server is still importing.

        A connection is closed when a command is interrupted, and opens for the next one, so no
        reply is ever left for another command to read.
        """
        async with self._turns:
            if self._idle:
                connection = self._idle.pop()
            else:
                self._connections.append(connection := self.new_connection())
            try:
                replies = await connection.opened()
                if asking:
                    replies.send("ASKING")
                    await replies.read()
                replies.send(*words)
                reply = await replies.read()
            except BaseException as error:
                if not isinstance(error, ResponseError):
                    await connection.close()
                raise
            finally:
                self._idle.append(connection)
        return _REPLY_TYPES[words[0]](reply) if words[0] in _REPLY_TYPES else reply

    def new_connection(self) -> _Connection:
        """Outside the pool, and not yet open. The caller closes it."""
        return _Connection(host=self.address.host, port=self.address.port, **vars(self._login))

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()


class Nodes(dict[Address, Node]):
    """Makes a server's node when it is first asked for."""

    def __init__(self, login: Login) -> None:
        self._login = login

    def __missing__(self, address: Address) -> Node:
        return self.setdefault(address, Node(address, self._login))

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self.values()))
