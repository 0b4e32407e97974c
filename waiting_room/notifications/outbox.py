"""Which event makes which delivery."""

from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.model.ids import ticket_id_of
from waiting_room.notifications.lanes import WAKE_UP

ENQUEUE = (Path(__file__).parent / "sql" / "enqueue.sql").read_text()


async def enqueue(
    connection: AsyncConnection, tenant_id: str, queue_id: str, after_seq: int, through_seq: int
) -> None:
    """Call it in the transaction that wrote the events, after their devices. Safe to repeat."""
    # These tables grow a thousandfold in seconds, and a scan planned before that would be kept.
    await connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
    await connection.exec_driver_sql(
        ENQUEUE, (tenant_id, queue_id, after_seq, through_seq, WAKE_UP, ticket_id_of(queue_id, ""))
    )
