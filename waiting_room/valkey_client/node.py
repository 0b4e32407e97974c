"""The connections to one server."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

from valkey.asyncio import Connection, ConnectionPool, Valkey

from waiting_room.valkey_client.url import Address, Login

MOST_CONCURRENT_COMMANDS = 32


class _Connection(Connection):
    """Shares one TLS context. The library's own class loads every root certificate each time."""

    def __init__(self, tls: ssl.SSLContext | None, **options: Any) -> None:
        super().__init__(**options)
        self._tls = tls

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "ssl": self._tls}


class Node:
    def __init__(self, address: Address, login: Login) -> None:
        self.address = address
        self._pool = ConnectionPool(
            _Connection,
            host=address.host,
            port=address.port,
            # Deadlines are the caller's, and cover connecting and waiting for a turn too.
            socket_timeout=None,
            **vars(login),
        )
        self._replies = Valkey(connection_pool=self._pool)
        # Per server, so that one that hangs holds up no command meant for another.
        self._turns = asyncio.Semaphore(MOST_CONCURRENT_COMMANDS)

    async def execute(self, *words: Any, asking: bool = False) -> Any:
        """Sends the command once. `asking` is for a slot that the server is still importing."""
        async with self._turns:
            connection = await self._pool.get_connection(words[0])
            try:
                if asking:
                    await connection.send_command("ASKING")
                    await connection.read_response()
                await connection.send_command(*words)
                return await self._replies.parse_response(connection, words[0])
            finally:
                await self._pool.release(connection)

    async def open_connection(self) -> Connection:
        """A connection outside the pool. The caller closes it."""
        connection: Connection = self._pool.make_connection()
        await connection.connect()
        return connection

    async def close(self) -> None:
        await self._pool.disconnect()


class Nodes(dict[Address, Node]):
    """Makes a server's node when it is first asked for."""

    def __init__(self, login: Login) -> None:
        self._login = login

    def __missing__(self, address: Address) -> Node:
        return self.setdefault(address, Node(address, self._login))

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self.values()))
