"""What history holds on one person, across a tenant's queues."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func
from sqlmodel import col, select

from waiting_room.history.sql import SQL
from waiting_room.history.tables import QUEUES, EventRow, TicketRow
from waiting_room.stores.postgres.database import Database


async def tickets_of(
    database: Database, tenant_id: str, subject: str, *, after_seq: int, limit: int
) -> Sequence[TicketRow]:
    """In order of joining, those of deleted queues included."""
    query = (
        select(TicketRow)
        .where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)
        .where(TicketRow.seq > after_seq)
        .order_by(col(TicketRow.seq))
    )
    async with database.session() as session:
        return (await session.exec(query.limit(limit))).all()


async def newest_tickets(
    database: Database, tenant_id: str, subject: str, *, before_seq: int | None, limit: int
) -> Sequence[TicketRow]:
    """One subject's, in all queues. Every queue's sequence numbers follow the clock."""
    query = (
        select(TicketRow)
        .join(QUEUES, QUEUES.c.id == TicketRow.queue_id)
        .where(TicketRow.tenant_id == tenant_id, TicketRow.subject == subject)
        .where(QUEUES.c.deleted_at.is_(None))
        .order_by(col(TicketRow.seq).desc())
        .limit(limit)
    )
    if before_seq:
        query = query.where(TicketRow.seq < before_seq)
    async with database.session() as session:
        return (await session.exec(query)).all()


async def events_of(database: Database, tickets: Sequence[TicketRow]) -> Sequence[EventRow]:
    query = select(EventRow).where(
        col(EventRow.ticket_id).in_([ticket.id for ticket in tickets]),
        col(EventRow.type).startswith("ticket."),
    )
    async with database.session() as session:
        return (await session.exec(query.order_by(col(EventRow.seq)))).all()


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
