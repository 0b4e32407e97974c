"""The connections to one server."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

from libvalkey import pack_command
from valkey.asyncio import Connection, Valkey

from waiting_room.valkey_client.url import Address, Login

MOST_CONCURRENT_COMMANDS = 32
_REPLIES = Valkey()
"""Never connects. It knows the Python type of each command's reply."""


class _Connection(Connection):
    """Shares one TLS context. The library's own class loads every root certificate each time."""

    def __init__(self, tls: ssl.SSLContext | None, **options: Any) -> None:
        # Deadlines are the caller's, and cover connecting and waiting for a turn too.
        super().__init__(socket_timeout=None, lib_name=None, lib_version=None, **options)
        self._tls = tls

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "ssl": self._tls}

    @property
    def was_closed_by_server(self) -> bool:
        """The library's pool finds out with a timed read, which takes a turn of the loop."""
        if self._reader is None or self._writer is None:
            return False
        return self._reader.at_eof() or self._writer.is_closing()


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

        A connection closes itself when a send or a read is interrupted, and opens at the next
        send, so no reply is ever left for another command to read.
        """
        async with self._turns:
            if self._idle:
                connection = self._idle.pop()
            else:
                self._connections.append(connection := self._new_connection())
            try:
                if connection.was_closed_by_server:
                    await connection.disconnect(nowait=True)
                if asking:
                    await connection.send_command("ASKING")
                    await connection.read_response()
                await connection.send_packed_command(pack_command(words), check_health=False)
                return await _REPLIES.parse_response(connection, words[0])
            finally:
                self._idle.append(connection)

    async def open_connection(self) -> Connection:
        """A connection outside the pool. The caller closes it."""
        connection = self._new_connection()
        await connection.connect()  # type: ignore[no-untyped-call]
        return connection

    def _new_connection(self) -> _Connection:
        return _Connection(host=self.address.host, port=self.address.port, **vars(self._login))

    async def close(self) -> None:
        # Over TLS, waiting would be for the server's goodbye, which a frozen one never says.
        for connection in self._connections:
            await connection.disconnect(nowait=True)


class Nodes(dict[Address, Node]):
    """Makes a server's node when it is first asked for."""

    def __init__(self, login: Login) -> None:
        self._login = login

    def __missing__(self, address: Address) -> Node:
        return self.setdefault(address, Node(address, self._login))

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self.values()))
