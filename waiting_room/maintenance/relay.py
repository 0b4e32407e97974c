"""Moves a queue's records from Valkey into history, each exactly once.

A queue's history is locked while a batch is written, and its row keeps the last sequence number
written. So batches commit in order, and a batch that is read twice is written once. The stream is
trimmed only after the commit.
"""

from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel import col

from waiting_room.capacity.records import Records, RecordStream
from waiting_room.notifications import outbox
from waiting_room.services import Services
from waiting_room.store import dead_entries
from waiting_room.store.history_writer import HistoryBatch
from waiting_room.store.tables import QueueRow

BATCH_SIZE = 2000
WRITE_SECONDS = 20
HISTORY_LOCKS = 0x57524849


class Superseded(Exception):
    """The records belong to a past that a restore has given up."""


class _Written(NamedTuple):
    ended: list[str]
    is_marking_due: bool


class Relay:
    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._stream = RecordStream(services.scripts)

    async def relay(self, queue_id: str) -> int:
        """Relays one batch, and returns how many records are left."""
        records = await self._stream.peek(queue_id, BATCH_SIZE)
        if records is None:
            return 0
        async with self._database.transaction(WRITE_SECONDS) as connection:
            written = await _write(connection, queue_id, records)
        if written is None:
            return 0
        left = await self._stream.trim(queue_id, records, written.ended)
        if written.is_marking_due:
            await dead_entries.mark(self._database, queue_id)
        return left


async def lock_history(connection: AsyncConnection, queue_id: str) -> None:
    """Until the transaction ends. Locking the queue's row would make a change of settings wait."""
    lock = func.pg_advisory_xact_lock(HISTORY_LOCKS, func.hashtext(queue_id))
    await connection.execute(select(lock))


async def _write(connection: AsyncConnection, queue_id: str, records: Records) -> _Written | None:
    of_queue = col(QueueRow.id) == queue_id
    wanted = (QueueRow.tenant_id, QueueRow.epoch, QueueRow.relayed_seq, QueueRow.totals)
    await lock_history(connection, queue_id)
    undeletable = select(*map(col, wanted)).with_for_update(read=True, key_share=True)
    queue = (await connection.execute(undeletable.where(of_queue))).first()
    if queue is None:
        return None
    if records.epoch < queue.epoch:
        raise Superseded
    batch = HistoryBatch(queue_id, records.entries, queue.relayed_seq)
    if batch.last_seq is None:
        return _Written(batch.ended, is_marking_due=False)

    await batch.write(connection, queue.tenant_id)
    await outbox.enqueue(connection, queue.tenant_id, queue_id, queue.relayed_seq, batch.last_seq)
    counts, totals = batch.type_counts(), dict(queue.totals)
    for kind, count in counts.items():
        if kind.startswith("ticket."):
            name = kind.removeprefix("ticket.")
            totals[name] = totals.get(name, 0) + count
    changes = update(QueueRow).where(of_queue).values(relayed_seq=batch.last_seq, totals=totals)
    if batch.levers is not None:
        changes = changes.values(levers=batch.levers)
    if "queue.deleted" in counts:
        changes = changes.values(deleted_at=func.coalesce(QueueRow.deleted_at, func.now()))
    # Removing a tenant raises the epoch without waiting for this batch.
    if not (await connection.execute(changes.where(col(QueueRow.epoch) == queue.epoch))).rowcount:
        raise Superseded
    return _Written(batch.ended, dead_entries.is_due(queue.totals, totals))
