"""Looks at every queue, after anything that may have lost a wake-up, and now and then."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.scripts import Scripts
from waiting_room.queues.registry import Queues

FULL_SCAN_SECONDS = 600
SCANNED_PER_SECOND = 2000
SCANNED_AT_ONCE = 16


@dataclass
class Scanner:
    scripts: Scripts
    queues: Queues
    sweep: Callable[[str], None]
    restore: Callable[[str], None]
    after_scan: Callable[[], Awaitable[None]]
    """Is repeated until it succeeds, and may need Postgres."""
    _due_at: float = 0
    _up_since_ms: int = 0
    _is_history_due: bool = False
    _registered: set[str] = field(default_factory=set)

    def scan_soon(self) -> None:
        self._due_at = 0

    async def scan_valkey_if_due(self) -> None:
        # The heartbeat starts anew when Valkey is emptied, which drops no connection.
        up_since_ms = self.scripts.up_since_ms
        if time.monotonic() < self._due_at and up_since_ms == self._up_since_ms:
            return
        self._registered = set(await self.queues.control.registered())
        self._due_at, self._up_since_ms = time.monotonic() + FULL_SCAN_SECONDS, up_since_ms
        self._is_history_due = True
        await self._scan(sorted(self._registered))

    async def scan_history_if_due(self) -> None:
        """A loop of its own, so that a Postgres that hangs holds up no other scan."""
        if not self._is_history_due:
            return
        self._is_history_due = False
        try:
            queue_ids = await self.queues.all_ids()
            await self._scan([each for each in queue_ids if each not in self._registered])
            await self.after_scan()
        except Exception:
            self._is_history_due = True
            raise

    async def _scan(self, queue_ids: Sequence[str]) -> None:
        idle = []
        for start in range(0, len(queue_ids), SCANNED_AT_ONCE):
            some = queue_ids[start : start + SCANNED_AT_ONCE]
            reads = map(Inspection(self.scripts).summary, some)
            copies = await asyncio.gather(*reads, return_exceptions=True)
            for queue_id, copy in zip(some, copies, strict=True):
                # The sweeper tries again and again if a server does not answer.
                if isinstance(copy, BaseException) or (copy and copy.is_serving):
                    self.sweep(queue_id)
                elif copy and copy.waiting + copy.active == 0:
                    idle.append(queue_id)
                else:
                    self.restore(queue_id)
            await asyncio.sleep(SCANNED_AT_ONCE / SCANNED_PER_SECOND)
        for queue_id in idle:
            self.restore(queue_id)
