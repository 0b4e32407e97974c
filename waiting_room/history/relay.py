"""Moves a queue's records from Valkey into history, each exactly once.

A queue's history is locked while a batch is written, and its row keeps the last sequence number
written. So batches commit in order, and a batch that is read twice is written once. The stream is
trimmed only after the commit.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.capacity.codec import Entry
from waiting_room.capacity.inspection import Inspection, Records
from waiting_room.errors import Unavailable
from waiting_room.history import dead_entries
from waiting_room.history.sql import SQL
from waiting_room.history.tables import QUEUES
from waiting_room.history.writer import HistoryBatch, write_batches
from waiting_room.stores.postgres.database import Database

BATCH_SIZE = 2000
WRITE_SECONDS = 20
HISTORY_LOCKS = 0x57524849

Span = tuple[str, str, int, int]
"""A tenant's and a queue's events, after one seq and through another."""
Enqueue = Callable[[AsyncConnection, Sequence[Span]], Awaitable[None]]
"""Makes the deliveries of those events."""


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

    def can_take(self, records: Records) -> bool:
        return records.epoch == self.epoch and records.trimmed_seq <= self.relayed_seq


class Batch(NamedTuple):
    queue_id: str
    progress: Progress
    entries: Sequence[Entry]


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
            if not queue or not queue.can_take(records):
                raise HistoryIsOlder
            await connection.exec_driver_sql(SQL["plan_relay"])
            [written] = await self.write(connection, [Batch(queue_id, queue, records.entries)])
        return await self.finish(queue_id, records, written)

    async def finish(self, queue_id: str, records: Records, written: Written) -> int:
        """Follows the commit, and returns how many records are left."""
        left = await self._inspection.trim(queue_id, records, written.ended)
        if written.is_marking_due:
            await dead_entries.mark(self._database, queue_id)
        return left

    async def write(
        self,
        connection: AsyncConnection,
        batches: Sequence[Batch],
        before_rows: Callable[[list[str]], Awaitable[None]] | None = None,
    ) -> list[Written]:
        """The caller has locked each history. `before_rows` is told whose rows will now change."""
        written, news, spans, rows = [], [], [], []
        for queue_id, queue, entries in batches:
            batch = HistoryBatch(queue.tenant_id, queue_id, entries, queue.relayed_seq)
            counts = batch.type_counts()
            totals = _added(queue.totals, counts)
            written.append(Written(batch.ended, dead_entries.is_due(queue.totals, totals)))
            if batch.last_seq is not None:
                news.append(batch)
                spans.append((queue.tenant_id, queue_id, queue.relayed_seq, batch.last_seq))
                levers = None if batch.levers is None else orjson.dumps(batch.levers).decode()
                state = (orjson.dumps(totals).decode(), levers, "queue.deleted" in counts)
                rows.append((queue_id, queue.epoch, batch.last_seq, *state))
        if not news:
            return written
        await write_batches(connection, news)
        await self.enqueue(connection, spans)
        if before_rows:
            await before_rows([batch.queue_id for batch in news])
        columns = tuple(zip(*rows, strict=True))
        if (await connection.exec_driver_sql(SQL["advance_queues"], columns)).rowcount < len(rows):
            raise Superseded
        return written


def _added(totals: Mapping[str, int], counts_by_type: Mapping[str, int]) -> dict[str, int]:
    sums = dict(totals)
    for kind, count in counts_by_type.items():
        if kind.startswith("ticket."):
            name = kind.removeprefix("ticket.")
            sums[name] = sums.get(name, 0) + count
    return sums
