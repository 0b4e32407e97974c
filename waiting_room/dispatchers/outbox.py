"""Which event makes which delivery."""

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.dispatchers.lanes import FAN_OUT, WAKE_UP
from waiting_room.dispatchers.sql import SQL
from waiting_room.model.ids import ticket_id_of

PREPARE = SQL["prepare_enqueue"]
ENQUEUE = SQL["enqueue"]
# Every tenant's history waits for the relay, so its work must not grow with a tenant's endpoints.
# Webhook deliveries beyond these limits are left to a dispatcher, as fan-outs.
INLINE_PER_EVENT = 2
INLINE_PER_BATCH = 200


async def enqueue(
    connection: AsyncConnection, tenant_id: str, queue_id: str, after_seq: int, through_seq: int
) -> None:
    """Call it in the transaction that wrote the events, after their devices. Safe to repeat."""
    run, prefix = connection.exec_driver_sql, ticket_id_of(queue_id, "")
    if (await run(PREPARE, (tenant_id, prefix))).first():
        events = (tenant_id, queue_id, after_seq, through_seq)
        await run(ENQUEUE, (*events, WAKE_UP, prefix, INLINE_PER_EVENT, INLINE_PER_BATCH, FAN_OUT))
