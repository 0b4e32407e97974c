"""Commands, scripts and subscriptions, each with a deadline and none ever sent twice."""

import asyncio
import copy
import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

from valkey.exceptions import NoScriptError, OutOfMemoryError, ValkeyError

from waiting_room.errors import Unavailable
from waiting_room.logs import OutageLog
from waiting_room.stores.valkey.cluster import Cluster
from waiting_room.stores.valkey.library_internals import BareConnection
from waiting_room.stores.valkey.node import BINDING_KEY, WHOSE_PRIMARY
from waiting_room.stores.valkey.sentinel import Sentinel
from waiting_room.stores.valkey.topology import Standalone
from waiting_room.stores.valkey.url import Address, parse

TIMEOUT_SECONDS = 1.5
"""Leaves time to answer 503 within two seconds."""
SCAN_SECONDS = 30
SUBSCRIPTION_PING_SECONDS = 2.0
GATHER_SECONDS = 0.04
"""The rest after a few messages, since several in one read cost little more than one."""
FEW_MESSAGES = 20
TOPOLOGIES = {"standalone": Standalone, "sentinel": Sentinel, "cluster": Cluster}

Argument = bytes | str | int | float


class ValkeyUnavailable(Unavailable):
    def __init__(self, cause: str) -> None:
        super().__init__("The waiting room cannot reach its line. Try again shortly.")
        self.cause = cause


class OutOfMemory(ValkeyUnavailable):
    pass


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class ValkeyClient:
    def __init__(self, url: str) -> None:
        parsed = parse(url)
        self._topology = TOPOLOGIES[parsed.kind](parsed)
        self.database_number = parsed.login.db
        self._outages = OutageLog("valkey_unavailable")
        self.refusal: str | None = None
        """Why Valkey must not be used. While it is set, every command fails."""

    def pin(self, deployment_id: str) -> None:
        """New connections will fail on a replica, and on another deployment's server."""
        self._topology.nodes.deployment_id = deployment_id

    def for_checks(self) -> Self:
        """Shares the connections, and goes on during a `refusal`."""
        twin = copy.copy(self)
        twin.refusal = None
        return twin

    async def require_primary(self, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        """A replica answers PING, but no script that may write."""
        await self.run(Script(WHOSE_PRIMARY), [BINDING_KEY], timeout_seconds=timeout_seconds)

    async def on_each_primary(
        self, *words: Argument, timeout_seconds: float = TIMEOUT_SECONDS
    ) -> dict[Address, Any]:
        """For a command that names no key."""
        try:
            async with asyncio.timeout(timeout_seconds):
                nodes = await self._topology.primaries()
                return {node.address: await node.execute(*words) for node in nodes}
        except (ValkeyError, OSError) as error:
            raise self._unavailable(error) from None

    async def keys_like(self, pattern: str, limit: int) -> list[bytes]:
        """Stops looking once it has `limit` of them."""
        keys: list[bytes] = []
        try:
            async with asyncio.timeout(SCAN_SECONDS):
                for node in await self._topology.primaries():
                    cursor = None
                    while cursor != 0 and len(keys) < limit:
                        words = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 5000)
                        cursor, found = await node.execute(*words)
                        keys += found
        except (ValkeyError, OSError) as error:
            raise self._unavailable(error) from None
        return keys[:limit]

    async def command(self, *words: Argument, timeout_seconds: float = TIMEOUT_SECONDS) -> Any:
        if self.refusal:
            raise ValkeyUnavailable(self.refusal)
        try:
            async with asyncio.timeout(timeout_seconds):
                return await self._topology.execute(*words)
        except (ValkeyError, OSError) as error:
            raise self._unavailable(error) from None

    async def run(
        self,
        script: Script,
        keys: Sequence[Argument],
        *args: Argument,
        timeout_seconds: float = TIMEOUT_SECONDS,
    ) -> Any:
        if self.refusal:
            raise ValkeyUnavailable(self.refusal)
        words = (len(keys), *keys, *args)
        try:
            async with asyncio.timeout(timeout_seconds):
                try:
                    return await self._topology.execute("EVALSHA", script.sha, *words)
                except NoScriptError:
                    return await self._topology.execute("EVAL", script.source, *words)
        except (ValkeyError, OSError) as error:
            raise self._unavailable(error) from None

    async def listen(
        self, channel: str, on_message: Callable[[bytes], None], on_subscribed: Callable[[], None]
    ) -> None:
        """Runs until cancelled. Messages may have been lost before each `on_subscribed`."""
        while True:
            try:
                await self._listen_once(channel, on_message, on_subscribed)
            except (ValkeyError, OSError) as error:
                self._unavailable(error)
            await asyncio.sleep(0.25)

    async def _listen_once(
        self, channel: str, on_message: Callable[[bytes], None], on_subscribed: Callable[[], None]
    ) -> None:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            connection = (await self._topology.listening_node()).new_connection()
        changes = self._topology.changes
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await connection.open()
            connection.send("SUBSCRIBE", channel)
            while changes == self._topology.changes and not connection.is_stale:
                messages, yielded_at = await _next_messages(connection), time.monotonic()
                for kind, *_, content in messages:
                    if kind == b"message":
                        on_message(content)
                    elif kind == b"subscribe":
                        on_subscribed()
                    # A flood of messages would starve everything else.
                    if time.monotonic() - yielded_at > 0.005:
                        await asyncio.sleep(0)
                        yielded_at = time.monotonic()
                if len(messages) < FEW_MESSAGES:
                    await asyncio.sleep(GATHER_SECONDS)
        finally:
            await connection.close()

    def _unavailable(self, error: Exception) -> ValkeyUnavailable:
        cause = str(error) or "no answer in time"
        self._outages.report(cause)
        return (OutOfMemory if isinstance(error, OutOfMemoryError) else ValkeyUnavailable)(cause)

    async def close(self) -> None:
        with suppress(ValkeyError, OSError):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._topology.close()


async def _next_messages(connection: BareConnection) -> list[Any]:
    """Asks a silent server for a pong, which counts as a message."""
    if messages := await connection.read_messages(SUBSCRIPTION_PING_SECONDS):
        return messages
    connection.send("PING")
    if messages := await connection.read_messages(SUBSCRIPTION_PING_SECONDS):
        return messages
    raise TimeoutError
