"""Commands, scripts and subscriptions, each with a deadline and none ever sent twice."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from valkey.exceptions import NoScriptError, OutOfMemoryError, ValkeyError

from waiting_room.errors import Unavailable
from waiting_room.logs import OutageLog
from waiting_room.valkey_client.cluster import Cluster
from waiting_room.valkey_client.fast_replies import FastReplies
from waiting_room.valkey_client.sentinel import Sentinel
from waiting_room.valkey_client.topology import Standalone, Topology
from waiting_room.valkey_client.url import ValkeyUrl, parse

TIMEOUT_SECONDS = 1.5
"""Leaves time to answer 503 within two seconds."""
SUBSCRIPTION_PING_SECONDS = 2.0
GATHER_SECONDS = 0.04
"""The rest after a few messages, since several in one read cost little more than one."""
FEW_MESSAGES = 20
TOPOLOGIES: dict[str, Callable[[ValkeyUrl], Topology]] = {
    "standalone": Standalone,
    "sentinel": Sentinel,
    "cluster": Cluster,
}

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
        self._outages = OutageLog("valkey_unavailable")

    async def command(self, *words: Argument, timeout_seconds: float = TIMEOUT_SECONDS) -> Any:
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
                replies = await connection.opened()
            replies.send("SUBSCRIBE", channel)
            while changes == self._topology.changes:
                messages, yielded_at = await _next_messages(replies), time.monotonic()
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


async def _next_messages(replies: FastReplies) -> list[Any]:
    """Asks a silent server for a pong, which counts as a message."""
    with suppress(TimeoutError):
        async with asyncio.timeout(SUBSCRIPTION_PING_SECONDS):
            return await replies.read_all()
    replies.send("PING")
    async with asyncio.timeout(SUBSCRIPTION_PING_SECONDS):
        return await replies.read_all()
