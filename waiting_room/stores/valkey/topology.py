"""How a command finds the server that holds its key."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from valkey.exceptions import ConnectionError, ResponseError

from waiting_room.stores.valkey.node import Node, Nodes
from waiting_room.stores.valkey.url import ValkeyUrl

POLL_SECONDS = 0.25
ANSWER_SECONDS = 1.0
"""For a Sentinel or a cluster's node to say where things are."""


class Topology:
    """Servers that are found by asking, and asking again in the background from the first use."""

    changes = 0
    """Rises when other servers take over, after which a subscription must be made again."""

    def __init__(self, url: ValkeyUrl) -> None:
        self._url = url
        self.nodes = Nodes(url.login)
        self._leading: Node | None = None
        self._found = asyncio.Event()
        self._complaint = "no answer in time"
        self._watchers: list[asyncio.Task[None]] = []

    async def execute(self, *words: Any) -> Any:
        """Never repeats a command that may have run."""
        return await (await self.listening_node()).execute(*words)

    async def primaries(self) -> list[Node]:
        return [await self.listening_node()]

    def _watches(self) -> list[Coroutine[Any, Any, None]]:
        """Loops that call `_lead_with` when they find a server, and `_complaint` says why not."""
        return []

    def _lead_with(self, node: Node) -> None:
        if node is not self._leading:
            self._leading = node
            self.changes += 1
            self._found.set()

    async def listening_node(self) -> Node:
        """A server that sees every published message."""
        if self._leading is None:
            self._watchers = self._watchers or [*map(asyncio.create_task, self._watches())]
            with suppress(TimeoutError):
                async with asyncio.timeout(ANSWER_SECONDS + POLL_SECONDS):
                    await self._found.wait()
        if self._leading is None:
            raise ConnectionError(self._complaint)
        return self._leading

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)
        await self.nodes.close()


class Standalone(Topology):
    """One server, which is known without asking."""

    def __init__(self, url: ValkeyUrl) -> None:
        super().__init__(url)
        self._leading = self._node = self.nodes[url.addresses[0]]

    async def execute(self, *words: Any) -> Any:
        try:
            return await self._node.execute(*words)
        except ResponseError as error:
            if str(error).startswith("MOVED "):
                raise ResponseError("it is a cluster, which needs valkey+cluster://") from None
            raise
