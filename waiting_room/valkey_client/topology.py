"""How a URL leads to the server that holds a key."""

from typing import Any, Protocol

from valkey.asyncio import Valkey
from valkey.asyncio.connection import AbstractConnection

from waiting_room.errors import SetupError


class Topology(Protocol):
    async def execute(self, *words: Any) -> Any: ...

    async def open_connection(self) -> AbstractConnection:
        """A connection of the caller's own, to a server that sees every published message."""

    async def close(self) -> None: ...


class Standalone:
    def __init__(self, url: str) -> None:
        options = {"ssl_check_hostname": True} if url.startswith(("valkeys:", "rediss:")) else {}
        # Deadlines are the client's, and cover connecting and waiting for a turn too.
        self._valkey = Valkey.from_url(url, socket_timeout=None, **options)

    async def execute(self, *words: Any) -> Any:
        return await self._valkey.execute_command(*words)

    async def open_connection(self) -> AbstractConnection:
        connection: AbstractConnection = self._valkey.connection_pool.make_connection()
        await connection.connect()
        return connection

    async def close(self) -> None:
        await self._valkey.aclose()


def connect(url: str) -> Topology:
    try:
        return Standalone(url)
    except (ValueError, TypeError) as error:
        raise SetupError(f"WAITING_ROOM_VALKEY_URL is not a valid URL: {error}") from None
