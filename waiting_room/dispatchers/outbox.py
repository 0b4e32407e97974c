"""Makes the deliveries of events, in the transaction that writes them."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.dispatchers.lanes import FAN_OUT, WAKE_UP
from waiting_room.dispatchers.providers import PROVIDERS
from waiting_room.dispatchers.rules import RULES
from waiting_room.dispatchers.sql import SQL
from waiting_room.model.ids import ticket_id_of

_COLUMNS = [list(RULES), *map(list, zip(*RULES.values(), strict=True))][:4]
_UNSENT = [
    f"{channel} {event}"
    for channel, provider in PROVIDERS.items()
    for event, rule in RULES.items()
    if rule.push not in provider.pushes
]

# Every tenant's history waits for the relay, so its work must not grow with a tenant's endpoints.
# Webhook deliveries beyond these limits are left to a dispatcher, as fan-outs.
INLINE_PER_EVENT = 2
INLINE_PER_BATCH = 200


async def enqueue(connection: AsyncConnection, spans: Sequence[tuple[str, str, int, int]]) -> None:
    """Takes for each queue its tenant, its id, the last seq left out and the last one taken.

    Call it in the transaction that wrote the events, after their devices. Safe to repeat.
    """
    run = connection.exec_driver_sql
    queues = [(span[0], ticket_id_of(span[1], "")) for span in spans]
    found = await run(SQL["prepare_enqueue"], tuple(zip(*queues, strict=True)))
    if heard := [(*spans[row.number - 1], row.has_devices) for row in found]:
        limits = (INLINE_PER_EVENT, INLINE_PER_BATCH)
        rules = (*_COLUMNS, _UNSENT)
        await run(SQL["enqueue"], (*zip(*heard, strict=True), WAKE_UP, *limits, FAN_OUT, *rules))
