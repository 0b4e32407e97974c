"""The connections to one server."""

import asyncio
from typing import Any

from valkey.asyncio import Valkey
from valkey.exceptions import ConnectionError, ReadOnlyError, ResponseError

from waiting_room.stores.valkey.library_internals import BareConnection
from waiting_room.stores.valkey.url import Address, Login

MAX_CONCURRENT_COMMANDS = 32
_REPLY_TYPES: dict[Any, Any] = dict(Valkey().response_callbacks)
"""By command, what turns its reply into the Python type that suits it."""
BINDING_KEY = "wr:binding"
# Its header makes a replica refuse it.
WHOSE_PRIMARY = "#!lua flags=allow-oom\nreturn redis.call('HGET', KEYS[1], 'deployment')"


class _Connection(BareConnection):
    def __init__(self, node: "Node", **options: Any) -> None:
        super().__init__(host=node.address.host, port=node.address.port, **options)
        self._node = node
        self._demotions = node.demotions

    @property
    def is_stale(self) -> bool:
        """The server was demoted since this opened, so its address may lead elsewhere now."""
        return self._demotions != self._node.demotions

    async def open(self) -> None:
        """Connects, unless the last connection is still good."""
        if not self.is_open or self.is_stale:
            await self.close()
            self._demotions = self._node.demotions
            await self.connect()  # type: ignore[no-untyped-call]
            if deployment_id := self._node.group.deployment_id:
                await self._check_server(deployment_id)

    async def ask(self, *words: Any) -> Any:
        self.send(*words)
        return await self.read_response()

    async def close(self) -> None:
        await self.disconnect()

    async def _check_server(self, deployment_id: str) -> None:
        try:
            found = await self.ask("EVAL", WHOSE_PRIMARY, 1, BINDING_KEY)
        except ReadOnlyError:
            raise ConnectionError("it is a read-only replica") from None
        except ResponseError:
            return  # In a cluster, another node may hold the key.
        if found not in (None, deployment_id.encode()):
            raise ConnectionError("it belongs to another deployment")


class Node:
    def __init__(self, address: Address, group: "Nodes") -> None:
        self.address = address
        self.group = group
        self.demotions = 0
        self._connections: list[_Connection] = []
        self._idle: list[_Connection] = []
        # Per server, so that one that hangs holds up no command meant for another.
        self._turns = asyncio.Semaphore(MAX_CONCURRENT_COMMANDS)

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
                await connection.open()
                if asking:
                    await connection.ask("ASKING")
                reply = await connection.ask(*words)
            except BaseException as error:
                if isinstance(error, ReadOnlyError) and not connection.is_stale:
                    self.demotions += 1
                if not isinstance(error, ResponseError):
                    await connection.close()
                raise
            finally:
                self._idle.append(connection)
        return _REPLY_TYPES[words[0]](reply) if words[0] in _REPLY_TYPES else reply

    def new_connection(self) -> _Connection:
        """Outside the pool, and not yet open. The caller closes it."""
        return _Connection(self, **vars(self.group.login))

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()


class Nodes(dict[Address, Node]):
    """Makes a server's node when it is first asked for."""

    def __init__(self, login: Login) -> None:
        self.login = login
        self.deployment_id: str | None = None
        """The deployment whose primary each new connection must reach, once that is known."""

    def __missing__(self, address: Address) -> Node:
        return self.setdefault(address, Node(address, self))

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self.values()))
