"""A tenant's queues, newest first."""

from collections.abc import Sequence

from sqlmodel import col, select

from waiting_room.queues.tables import QueueRow
from waiting_room.stores.postgres.database import Database

TIMEOUT_SECONDS = 1.5
"""Short, since Valkey can answer in its place."""


async def newest_queues(
    database: Database, tenant_id: str, *, before_number: int | None, limit: int
) -> Sequence[tuple[int, str]]:
    """Each queue's number and id."""
    query = (
        select(QueueRow.number, QueueRow.id)
        .where(QueueRow.tenant_id == tenant_id, col(QueueRow.deleted_at).is_(None))
        .order_by(col(QueueRow.number).desc())
        .limit(limit)
    )
    if before_number:
        query = query.where(QueueRow.number < before_number)
    async with database.session(TIMEOUT_SECONDS) as session:
        return (await session.exec(query)).all()
