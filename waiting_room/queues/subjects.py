"""What a tenant holds on one person, across its queues: finding it, and erasing it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sqlmodel import col, select

from waiting_room.capacity.engine import Engine
from waiting_room.capacity.inspection import Inspection
from waiting_room.errors import NotFound, Unavailable
from waiting_room.history import subjects as history
from waiting_room.history.relay import HistoryIsOlder
from waiting_room.queues.tables import QueueRow
from waiting_room.queues.tombstones import Tombstones
from waiting_room.stores.postgres.database import Database

CATCH_UP_SECONDS = 10
QUEUES_AT_ONCE = 8
EVERY_SEQ = 2**62


def _history_is_behind() -> Unavailable:
    return Unavailable("History has not caught up with the line yet. Repeat the request.")


class Subjects(NamedTuple):
    database: Database
    engine: Engine
    inspection: Inspection
    tombstones: Tombstones
    queues_behind: Callable[[], Awaitable[list[str]]]
    """Those whose history is still to be written back."""

    async def catch_up(self, tenant_id: str) -> None:
        """Waits until history holds all that has happened in the tenant's queues so far."""

        async def seq_by_now(queue_id: str) -> int:
            copy = await self.inspection.summary(queue_id)
            return copy.seq if copy else 0

        await self._catch_up(tenant_id, seq_by_now)

    async def erase(self, tenant_id: str, subject: str) -> None:
        """Returns only once neither store holds the subject. Safe to repeat."""
        await self.queues_behind()  # so that Postgres knows the tenant
        await self.tombstones.add(tenant_id, subject)
        seqs = await self._catch_up(
            tenant_id, lambda queue_id: self.engine.erase_subject(tenant_id, queue_id, subject)
        )
        if not await history.erase(self.database, tenant_id, subject, seqs):
            # Still live in history: Valkey lost the cancellation a moment after making it.
            raise _history_is_behind()

    async def _catch_up(
        self, tenant_id: str, seq_of: Callable[[str], Awaitable[int]]
    ) -> dict[str, int]:
        """Waits until each queue's records have left Valkey, up to the seq that `seq_of` gives."""

        async def goal(queue_id: str, is_deleted: bool) -> tuple[str, int]:
            try:
                return queue_id, EVERY_SEQ if is_deleted else await seq_of(queue_id)
            except NotFound:
                return queue_id, EVERY_SEQ

        behind = await self.queues_behind()
        query = select(QueueRow.id, col(QueueRow.deleted_at).is_not(None))
        queues = await self.database.rows(query.where(QueueRow.tenant_id == tenant_id))
        if {queue_id for queue_id, _ in queues}.intersection(behind):
            raise HistoryIsOlder
        goals: dict[str, int] = {}
        for start in range(0, len(queues), QUEUES_AT_ONCE):
            some = queues[start : start + QUEUES_AT_ONCE]
            goals.update(await asyncio.gather(*(goal(*queue) for queue in some)))

        deadline = time.monotonic() + CATCH_UP_SECONDS
        for queue_id, seq in goals.items():
            while seq and await self._oldest_seq(queue_id) <= seq:
                if time.monotonic() > deadline:
                    raise _history_is_behind()
                await asyncio.sleep(0.05)
        return goals

    async def _oldest_seq(self, queue_id: str) -> float:
        records = await self.inspection.peek(queue_id, 1)
        return records.entries[0][1][0].seq if records else math.inf
