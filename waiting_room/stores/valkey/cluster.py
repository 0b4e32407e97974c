"""Sends each command to the node that serves its key's slot.

The library's client repeats commands whose reply was lost, forgets seeds that once failed, and
cannot subscribe. This one repeats a command only when a node says that it did not run it.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any

from valkey.crc import VALKEY_CLUSTER_HASH_SLOTS, key_slot
from valkey.exceptions import ResponseError, ValkeyError

from waiting_room.stores.valkey.node import Node
from waiting_room.stores.valkey.topology import ANSWER_SECONDS, POLL_SECONDS, Topology
from waiting_room.stores.valkey.url import Address, ValkeyUrl

TRY_AGAIN_SECONDS = 0.05


def _slot_of(words: tuple[Any, ...]) -> int | None:
    """None for a command that any node will do."""
    if words[0] in ("EVAL", "EVALSHA"):
        key = words[3] if words[2] else None
    else:
        key = None if words[0] in ("PING", "PUBLISH", "INFO", "TIME") else words[1]
    return None if key is None else key_slot(key.encode() if isinstance(key, str) else key)


class Cluster(Topology):
    def __init__(self, url: ValkeyUrl) -> None:
        super().__init__(url)
        self._ranges: list[tuple[int, int, Address]] = []
        self._owners: list[Node | None] = [None] * VALKEY_CLUSTER_HASH_SLOTS

    async def execute(self, *words: Any) -> Any:
        """Follows redirections until the caller's deadline."""
        node = await self.listening_node()
        if (slot := _slot_of(words)) is None:
            return await node.execute(*words)
        node, asking, was_redirected = self._owners[slot] or node, False, False
        while True:
            try:
                return await node.execute(*words, asking=asking)
            except ResponseError as error:
                kind, _, rest = str(error).partition(" ")
                if kind not in ("MOVED", "ASK", "TRYAGAIN"):
                    raise
            # Nodes disagree for a moment after a move, and send a command to and fro.
            if kind == "TRYAGAIN" or was_redirected:
                await asyncio.sleep(TRY_AGAIN_SECONDS)
            if kind != "TRYAGAIN":
                host, _, port = rest.partition(" ")[2].rpartition(":")
                node = self.nodes[Address(host or node.address.host, int(port))]
                asking, was_redirected = kind == "ASK", True
            if kind == "MOVED":
                self._owners[slot] = node

    async def primaries(self) -> list[Node]:
        await self.listening_node()
        return [self.nodes[address] for address in sorted({each[2] for each in self._ranges})]

    def _watches(self) -> list[Coroutine[Any, Any, None]]:
        return [self._watch()]

    async def _watch(self) -> None:
        """Keeps to one node while it answers. Then whichever answers first takes its place."""
        while True:
            if not (self._leading and await self._read_map(self._leading)):
                known = {*self._url.addresses, *(address for *_, address in self._ranges)}
                async with asyncio.TaskGroup() as group:
                    reads = [group.create_task(self._read_map(self.nodes[each])) for each in known]
                    for read in asyncio.as_completed(reads):
                        if await read:
                            break
                    for task in reads:
                        task.cancel()
            await asyncio.sleep(POLL_SECONDS)

    async def _read_map(self, node: Node) -> bool:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                # A node that is cut off from the others has an old map, and hears no messages.
                if b"cluster_state:ok" not in await node.execute("CLUSTER", "INFO"):
                    raise ValkeyError("the cluster is down")
                slots = await node.execute("CLUSTER", "SLOTS")
        except (ValkeyError, OSError) as error:
            self._complaint = f"the node at {node.address}: {str(error) or 'no answer in time'}"
            return False
        ranges = sorted(
            (first, last, Address(host.decode() if host else node.address.host, port))
            for first, last, (host, port, *_), *_ in slots
        )
        if {each[2] for each in ranges} != {each[2] for each in self._ranges}:
            self.changes += 1
        # Every time, since a redirection may have named a node that has failed since.
        for first, last, address in ranges:
            self._owners[first : last + 1] = [self.nodes[address]] * (last + 1 - first)
        self._ranges = ranges
        self._lead_with(node)
        return True
