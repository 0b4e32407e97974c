"""Which event makes which delivery."""

from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.model.ids import ticket_id_of
from waiting_room.notifications.lanes import WAKE_UP

SQL = Path(__file__).parent / "sql"
PREPARE = (SQL / "prepare_enqueue.sql").read_text()
ENQUEUE = (SQL / "enqueue.sql").read_text()


async def enqueue(
    connection: AsyncConnection, tenant_id: str, queue_id: str, after_seq: int, through_seq: int
) -> None:
    """Call it in the transaction that wrote the events, after their devices. Safe to repeat."""
    run, prefix = connection.exec_driver_sql, ticket_id_of(queue_id, "")
    if (await run(PREPARE, (tenant_id, prefix))).first():
        await run(ENQUEUE, (tenant_id, queue_id, after_seq, through_seq, WAKE_UP, prefix))
