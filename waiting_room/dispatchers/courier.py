"""A courier stands between a thin row and a channel, and keeps the channels open."""

import asyncio
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from waiting_room.dispatchers.channel import Channel, Outcome
from waiting_room.dispatchers.ledger import Leased

Job = TypeVar("Job")


class Courier(Protocol[Job]):
    concurrency: int
    """The max attempts that one destination gets at a time, in each lane."""
    no_recipient: str
    """Why a delivery is skipped when `load` finds nothing for it."""

    async def load(self, batch: Sequence[Leased]) -> Mapping[int, Job]:
        """The event, the recipient and the credentials as they are now, by delivery."""

    async def deliver(self, delivery: Leased, job: Job) -> Outcome: ...

    async def forget(self, delivery: Leased, job: Job, outcome: Outcome) -> None:
        """Sees to it that a recipient that is gone gets nothing more."""


class OpenChannels:
    """A key includes the credentials, so new ones get a new channel and the old one falls idle."""

    def __init__(self) -> None:
        self._channels: dict[Hashable, asyncio.Task[Channel[Any]]] = {}
        self._used_at: dict[Hashable, float] = {}

    async def get(self, key: Hashable, make: Callable[[], Channel[Any]]) -> Channel[Any]:
        """`make` runs in a thread, since it may import a library, check a key and load TLS."""
        opening = self._channels.get(key)
        if opening is None or (opening.done() and opening.exception()):
            opening = self._channels[key] = asyncio.create_task(asyncio.to_thread(make))
        self._used_at[key] = time.monotonic()
        return await asyncio.shield(opening)

    async def close_idle(self, idle_seconds: float) -> None:
        for key in list(self._channels):
            if self._used_at[key] <= time.monotonic() - idle_seconds:
                del self._used_at[key]
                opening = self._channels.pop(key)
                await asyncio.wait([opening])
                if not opening.exception():
                    await opening.result().close()
