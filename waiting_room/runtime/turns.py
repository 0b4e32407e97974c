"""Works on queues in turn, a batch at a time, so that a large one cannot starve the others."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from waiting_room.errors import Unavailable

log = structlog.get_logger(__name__)

RETRY_SECONDS = 0.5
FAULT_RETRY_SECONDS = 5


class Turns:
    """A queue with nothing to do has no task and costs nothing."""

    def __init__(
        self,
        work: Callable[[str], Awaitable[float | None]],
        *,
        concurrency: int,
        rest_seconds: float,
    ) -> None:
        """`work` returns the seconds until its queue's next turn, or None to wait for a nudge.

        Nudges bring a queue a turn every `rest_seconds` at most, which lets batches fill.
        """
        self._work = work
        self._slots = asyncio.Semaphore(concurrency)
        self._rest_seconds = rest_seconds
        self._tended: dict[str, tuple[asyncio.Event, asyncio.Task[None]]] = {}

    def __contains__(self, queue_id: str) -> bool:
        return queue_id in self._tended

    def nudge(self, queue_id: str) -> None:
        if queue_id in self._tended:
            self._tended[queue_id][0].set()
        else:
            nudged = asyncio.Event()
            self._tended[queue_id] = (nudged, asyncio.create_task(self._tend(queue_id, nudged)))

    async def close(self) -> None:
        tasks = [task for _, task in self._tended.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _tend(self, queue_id: str, nudged: asyncio.Event) -> None:
        try:
            while True:
                delay = await self._take_turn(queue_id, nudged)
                rest = self._rest_seconds if delay is None else min(delay, self._rest_seconds)
                await asyncio.sleep(rest)
                if delay is None and not nudged.is_set():
                    return
                if delay is not None and delay > rest:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(delay - rest):
                            await nudged.wait()
        finally:
            del self._tended[queue_id]

    async def _take_turn(self, queue_id: str, nudged: asyncio.Event) -> float | None:
        try:
            async with self._slots:
                nudged.clear()
                return await self._work(queue_id)
        except Unavailable:
            await asyncio.sleep(RETRY_SECONDS)
        except Exception:
            log.exception("maintenance_failed", queue_id=queue_id)
            await asyncio.sleep(FAULT_RETRY_SECONDS)
        return 0
