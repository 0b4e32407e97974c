"""What a tenant holds on one person, across its queues: finding it, and erasing it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from sqlalchemy import func
from sqlmodel import col, select

from waiting_room.capacity.engine import Engine
from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.records import RecordStream
from waiting_room.errors import NotFound, Unavailable
from waiting_room.history.relay import HistoryIsOlder
from waiting_room.history.sql import SQL
from waiting_room.history.tables import EventRow, TicketRow
from waiting_room.queues.tables import QueueRow
from waiting_room.queues.tombstones import Tombstones
from waiting_room.recovery.comparison import Comparison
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
    stream: RecordStream
    tombstones: Tombstones
    comparison: Comparison

    async def tickets(
        self, tenant_id: str, subject: str, *, after_seq: int, limit: int
    ) -> Sequence[TicketRow]:
        """In order of joining, up to this moment, those of deleted queues included."""

        async def seq_by_now(queue_id: str) -> int:
            copy = await self.inspection.summary(queue_id)
            return copy.seq if copy else 0

        await self.comparison.ensure()
        await self._catch_up(tenant_id, seq_by_now)
        query = (
            select(TicketRow)
            .where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)
            .where(TicketRow.seq > after_seq)
            .order_by(col(TicketRow.seq))
        )
        async with self.database.session() as session:
            return (await session.exec(query.limit(limit))).all()

    async def events(self, tickets: Sequence[TicketRow]) -> Sequence[EventRow]:
        query = select(EventRow).where(
            col(EventRow.ticket_id).in_([ticket.id for ticket in tickets]),
            col(EventRow.type).startswith("ticket."),
        )
        async with self.database.session() as session:
            return (await session.exec(query.order_by(col(EventRow.seq)))).all()

    async def erase(self, tenant_id: str, subject: str) -> None:
        """Returns only once neither store holds the subject. Safe to repeat."""
        await self.comparison.ensure()
        await self.tombstones.add(tenant_id, subject)
        seqs = await self._catch_up(
            tenant_id, lambda queue_id: self.engine.erase_subject(tenant_id, queue_id, subject)
        )
        first_joins = (
            select(TicketRow.queue_id, func.min(TicketRow.seq))
            .where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)
            .group_by(TicketRow.queue_id)
        )
        async with self.database.transaction() as connection:
            for queue_id, _ in await connection.execute(first_joins):
                values = (tenant_id, queue_id, subject, seqs.get(queue_id, 0))
                await connection.exec_driver_sql(SQL["erase_subject"], values)
            left = (await connection.execute(first_joins)).all()
        if any(seq <= seqs.get(queue_id, 0) for queue_id, seq in left):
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

        query = select(QueueRow.id, col(QueueRow.deleted_at).is_not(None))
        async with self.database.session() as session:
            queues = (await session.exec(query.where(QueueRow.tenant_id == tenant_id))).all()
        if {queue_id for queue_id, _ in queues}.intersection(await self.comparison.behind()):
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
        records = await self.stream.peek(queue_id, 1)
        return records.entries[0][1][0][0] if records else math.inf
