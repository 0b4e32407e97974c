"""Looks at every queue, after anything that may have lost a wake-up, and now and then."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.scripts import Scripts
from waiting_room.queues.registry import Queues

FULL_SCAN_SECONDS = 600
SCANNED_PER_SECOND = 2000
SCANNED_AT_ONCE = 16


class Scanner:
    def __init__(
        self,
        scripts: Scripts,
        queues: Queues,
        *,
        sweep: Callable[[str], None],
        restore: Callable[[str], None],
        after_scan: Callable[[], Awaitable[None]],
    ) -> None:
        """`after_scan` is repeated until it succeeds, and may need Postgres."""
        self._scripts = scripts
        self._queues = queues
        self._inspection = Inspection(scripts)
        self._after_scan = after_scan
        self._sweep = sweep
        self._restore = restore
        self._due_at = 0.0
        self._up_since_ms = 0
        self._is_history_due = False
        self._registered: set[str] = set()

    def scan_soon(self) -> None:
        self._due_at = 0

    async def scan_valkey_if_due(self) -> None:
        # The heartbeat starts anew when Valkey is emptied, which drops no connection.
        up_since_ms = self._scripts.up_since_ms
        if time.monotonic() < self._due_at and up_since_ms == self._up_since_ms:
            return
        self._registered = set(await self._queues.control.registered())
        self._due_at, self._up_since_ms = time.monotonic() + FULL_SCAN_SECONDS, up_since_ms
        self._is_history_due = True
        await self._scan(sorted(self._registered))

    async def scan_history_if_due(self) -> None:
        """A loop of its own, so that a Postgres that hangs holds up no other scan."""
        if not self._is_history_due:
            return
        self._is_history_due = False
        try:
            await self._scan_history()
        except Exception:
            self._is_history_due = True
            raise

    async def _scan_history(self) -> None:
        queue_ids = await self._queues.all_ids()
        await self._scan([each for each in queue_ids if each not in self._registered])
        await self._after_scan()

    async def _scan(self, queue_ids: Sequence[str]) -> None:
        idle = []
        for start in range(0, len(queue_ids), SCANNED_AT_ONCE):
            some = queue_ids[start : start + SCANNED_AT_ONCE]
            reads = map(self._inspection.summary, some)
            copies = await asyncio.gather(*reads, return_exceptions=True)
            for queue_id, copy in zip(some, copies, strict=True):
                # The sweeper tries again and again if a server does not answer.
                if isinstance(copy, BaseException) or (copy and copy.is_serving):
                    self._sweep(queue_id)
                elif copy and copy.waiting + copy.active == 0:
                    idle.append(queue_id)
                else:
                    self._restore(queue_id)
            await asyncio.sleep(SCANNED_AT_ONCE / SCANNED_PER_SECOND)
        for queue_id in idle:
            self._restore(queue_id)
