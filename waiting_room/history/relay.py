"""Moves a queue's records from Valkey into history, each exactly once.

A queue's history is locked while a batch is written, and its row keeps the last sequence number
written. So batches commit in order, and a batch that is read twice is written once. The stream is
trimmed only after the commit.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.capacity.codec import Entry
from waiting_room.capacity.inspection import Inspection
from waiting_room.errors import Unavailable
from waiting_room.history import dead_entries
from waiting_room.history.tables import QUEUES
from waiting_room.history.writer import HistoryBatch
from waiting_room.stores.postgres.database import Database

BATCH_SIZE = 2000
WRITE_SECONDS = 20
HISTORY_LOCKS = 0x57524849

Enqueue = Callable[[AsyncConnection, str, str, int, int], Awaitable[None]]
"""Makes the deliveries of a tenant's and a queue's events, after one seq and through another."""


class Superseded(Exception):
    """The records belong to a past that a restore has given up."""


class HistoryIsOlder(Unavailable):
    """Postgres lacks what it once committed, so Valkey's copy must be written back first."""

    def __init__(self) -> None:
        super().__init__("The database is older than the line, and is catching up. Try again.")


class Progress(NamedTuple):
    """How far a queue's history goes."""

    tenant_id: str
    epoch: int
    relayed_seq: int
    totals: dict[str, int]


class Written(NamedTuple):
    ended: list[str]
    is_marking_due: bool


async def lock_history(connection: AsyncConnection, queue_id: str) -> Progress | None:
    """Until the transaction ends. Locking the queue's row would make a change of settings wait."""
    lock = func.pg_advisory_xact_lock(HISTORY_LOCKS, func.hashtext(queue_id))
    await connection.execute(select(lock))
    wanted = (QUEUES.c.tenant_id, QUEUES.c.epoch, QUEUES.c.relayed_seq, QUEUES.c.totals)
    undeletable = select(*wanted).with_for_update(read=True, key_share=True)
    row = (await connection.execute(undeletable.where(QUEUES.c.id == queue_id))).first()
    return Progress._make(row) if row else None


class Relay:
    def __init__(self, database: Database, inspection: Inspection, enqueue: Enqueue) -> None:
        self._database = database
        self._inspection = inspection
        self.enqueue = enqueue

    async def relay(self, queue_id: str) -> int:
        """Relays one batch, and returns how many records are left."""
        records = await self._inspection.peek(queue_id, BATCH_SIZE)
        if records is None:
            return 0
        async with self._database.transaction(WRITE_SECONDS) as connection:
            queue = await lock_history(connection, queue_id)
            if queue and records.epoch < queue.epoch:
                raise Superseded
            if not queue or records.epoch > queue.epoch or records.trimmed_seq > queue.relayed_seq:
                raise HistoryIsOlder
            written = await self.write(connection, queue_id, queue, records.entries)
        left = await self._inspection.trim(queue_id, records, written.ended)
        if written.is_marking_due:
            await dead_entries.mark(self._database, queue_id)
        return left

    async def write(
        self, connection: AsyncConnection, queue_id: str, queue: Progress, entries: Sequence[Entry]
    ) -> Written:
        batch = HistoryBatch(queue_id, entries, queue.relayed_seq)
        if batch.last_seq is None:
            return Written(batch.ended, is_marking_due=False)
        await batch.write(connection, queue.tenant_id)
        await self.enqueue(connection, queue.tenant_id, queue_id, queue.relayed_seq, batch.last_seq)

        counts, totals = batch.type_counts(), dict(queue.totals)
        for kind, count in counts.items():
            if kind.startswith("ticket."):
                name = kind.removeprefix("ticket.")
                totals[name] = totals.get(name, 0) + count
        changes = update(QUEUES).values(relayed_seq=batch.last_seq, totals=totals)
        if batch.levers is not None:
            changes = changes.values(levers=batch.levers)
        if "queue.deleted" in counts:
            changes = changes.values(deleted_at=func.coalesce(QUEUES.c.deleted_at, func.now()))
        # Removing a tenant raises the epoch without waiting for this batch.
        changes = changes.where(QUEUES.c.id == queue_id, QUEUES.c.epoch == queue.epoch)
        if not (await connection.execute(changes)).rowcount:
            raise Superseded
        return Written(batch.ended, dead_entries.is_due(queue.totals, totals))
