"""Follows the primary that the Sentinels name.

The library's client asks only when it opens a connection, so it goes on writing to a replaced
primary for as long as that answers. Here every Sentinel is asked all the time.
"""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, NamedTuple

from valkey.exceptions import ValkeyError

from waiting_room.stores.valkey.node import Node, Nodes
from waiting_room.stores.valkey.topology import ANSWER_SECONDS, POLL_SECONDS, Topology
from waiting_room.stores.valkey.url import Address, ValkeyUrl

ANSWER_KEPT_SECONDS = 60


class _Answer(NamedTuple):
    epoch: int
    """Rises with each failover, so a Sentinel that missed one is outvoted."""
    primary: Address
    given_at: float


class Sentinel(Topology):
    def __init__(self, url: ValkeyUrl) -> None:
        super().__init__(url)
        self._sentinels = Nodes(url.sentinel_login)
        self._answers: dict[Address, _Answer] = {}

    def _watches(self) -> list[Coroutine[Any, Any, None]]:
        return [self._watch(self._sentinels[address]) for address in self._url.addresses]

    async def _watch(self, sentinel: Node) -> None:
        while True:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    self._answers[sentinel.address] = await self._ask(sentinel)
            except (ValkeyError, OSError) as error:
                cause = str(error) or "no answer in time"
                self._complaint = f"the Sentinel at {sentinel.address}: {cause}"
            else:
                since = time.monotonic() - ANSWER_KEPT_SECONDS
                newest = max(each for each in self._answers.values() if each.given_at > since)
                self._lead_with(self.nodes[newest.primary])
            await asyncio.sleep(POLL_SECONDS)

    async def _ask(self, sentinel: Node) -> _Answer:
        name = self._url.primary_name
        fields = await sentinel.execute("SENTINEL", "MASTER", name)
        epoch = int(fields[fields.index(b"config-epoch") + 1])
        # The address in the first reply lags behind its epoch until a failover has ended.
        primary = await sentinel.execute("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
        if primary is None:
            raise ValkeyError("No such master with that name")
        return _Answer(epoch, Address(primary[0].decode(), int(primary[1])), time.monotonic())

    async def close(self) -> None:
        await super().close()
        await self._sentinels.close()
