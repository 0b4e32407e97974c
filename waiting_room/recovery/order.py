"""The order in which queues are restored: first what people are asking for."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import structlog

from waiting_room.errors import Unavailable

log = structlog.get_logger(__name__)

WORKERS = 4
BACKGROUND_WORKERS = 2
"""The others stay free for a queue that is asked for."""
RETRY_SECONDS = 0.5
FAULT_RETRY_SECONDS = 5


class Restores:
    def __init__(self, restore: Callable[[str], Awaitable[None]]) -> None:
        self._restore = restore
        self._background: dict[str, None] = {}
        self._asked: dict[str, int] = {}
        """How often, with the latest last."""
        self._running: set[str] = set()
        self._resting: dict[str, float] = {}
        self._added = asyncio.Event()

    def __contains__(self, queue_id: str) -> bool:
        return queue_id in self._asked or queue_id in self._background

    def add(self, queue_id: str) -> None:
        if queue_id not in self:
            self._background[queue_id] = None
            self._added.set()

    def ask(self, queue_id: str) -> None:
        """Visitors keep asking, and so pass a scrape or a list that asks once for every queue."""
        self._background.pop(queue_id, None)
        self._asked[queue_id] = self._asked.pop(queue_id, 0) + 1
        self._added.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for number in range(WORKERS):
                group.create_task(self._work(in_background=number < BACKGROUND_WORKERS))

    def _ready(self, queue_ids: Iterator[str]) -> Iterator[str]:
        now, resting = time.monotonic(), self._resting
        return (
            each for each in queue_ids if each not in self._running and resting.get(each, 0) < now
        )

    def _next(self, in_background: bool) -> str | None:
        asked = max(self._ready(reversed(self._asked)), key=self._asked.__getitem__, default=None)
        if asked or not in_background:
            return asked
        return next(self._ready(iter(self._background)), None)

    async def _work(self, *, in_background: bool) -> None:
        while True:
            if queue_id := self._next(in_background):
                await self._attempt(queue_id)
                continue
            self._added.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS / 2 if self._resting else None):
                    await self._added.wait()

    async def _attempt(self, queue_id: str) -> None:
        self._running.add(queue_id)
        try:
            await self._restore(queue_id)
        except Unavailable:
            self._resting[queue_id] = time.monotonic() + RETRY_SECONDS
            # While a store is down, every queue would fail as fast as it can be tried.
            await asyncio.sleep(RETRY_SECONDS / 5)
        except Exception:
            log.exception("maintenance_failed", queue_id=queue_id)
            self._resting[queue_id] = time.monotonic() + FAULT_RETRY_SECONDS
        else:
            for waiting in (self._asked, self._background, self._resting):
                waiting.pop(queue_id, None)
        finally:
            self._running.discard(queue_id)
