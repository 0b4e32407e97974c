"""What history holds on one person, across a tenant's queues."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from waiting_room.history.reader import IS_PUBLIC
from waiting_room.history.sql import SQL
from waiting_room.history.tables import QUEUES, EventRow, TicketRow
from waiting_room.stores.postgres.database import Database


def _tickets(tenant_id: str, subject: str) -> SelectOfScalar[TicketRow]:
    return select(TicketRow).where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)


async def tickets_of(
    database: Database, tenant_id: str, subject: str, *, after_seq: int, limit: int
) -> Sequence[TicketRow]:
    """In order of joining, those of deleted queues included."""
    query = _tickets(tenant_id, subject).where(TicketRow.seq > after_seq)
    return await database.rows(query.order_by(col(TicketRow.seq)).limit(limit))


async def newest_tickets(
    database: Database, tenant_id: str, subject: str, *, before_seq: int | None, limit: int
) -> Sequence[TicketRow]:
    """One subject's, in all queues. Every queue's sequence numbers follow the clock."""
    query = _tickets(tenant_id, subject).join(QUEUES, QUEUES.c.id == TicketRow.queue_id)
    query = query.where(QUEUES.c.deleted_at.is_(None))
    if before_seq:
        query = query.where(TicketRow.seq < before_seq)
    return await database.rows(query.order_by(col(TicketRow.seq).desc()).limit(limit))


async def events_of(database: Database, tickets: Sequence[TicketRow]) -> Sequence[EventRow]:
    ids = [ticket.id for ticket in tickets]
    query = select(EventRow).where(col(EventRow.ticket_id).in_(ids), IS_PUBLIC)
    return await database.rows(query.order_by(col(EventRow.seq)))


async def erase(database: Database, tenant_id: str, subject: str, seqs: Mapping[str, int]) -> bool:
    """Erases the joins up to each queue's seq, and says whether all of them had ended."""
    first_joins = (
        select(TicketRow.queue_id, func.min(TicketRow.seq))
        .where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)
        .group_by(TicketRow.queue_id)
    )
    async with database.transaction() as connection:
        for queue_id, _ in await connection.execute(first_joins):
            values = (tenant_id, queue_id, subject, seqs.get(queue_id, 0))
            await connection.exec_driver_sql(SQL["erase_subject"], values)
        left = (await connection.execute(first_joins)).all()
    return all(seq > seqs.get(queue_id, 0) for queue_id, seq in left)
