"""Which event makes which delivery."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.dispatchers.lanes import FAN_OUT, WAKE_UP, Lane
from waiting_room.dispatchers.sql import SQL
from waiting_room.model.ids import ticket_id_of


class Rule(NamedTuple):
    lane: Lane
    push: str | None = None  # the `type` of the push that each of the ticket's devices gets
    silent_reason: str | None = None  # an event with this reason makes no push
    webhook: bool = True  # whether an endpoint may subscribe


# Bulk events come by the hundred thousand, when a sale opens or closes.
RULES = {
    "ticket.joined": Rule(Lane.BULK),
    "ticket.admitted": Rule(Lane.URGENT, "admitted"),
    "position.reached": Rule(Lane.NORMAL, "position_changed", webhook=False),
    "ticket.completed": Rule(Lane.NORMAL),
    "ticket.session_expired": Rule(Lane.NORMAL, "session_expired"),
    "ticket.cancelled": Rule(Lane.BULK, "cancelled", silent_reason="left"),
    "ticket.expired": Rule(Lane.BULK, "expired"),
}
EventType: Any = Literal[*(event for event, rule in RULES.items() if rule.webhook)]
PushType: Any = Literal[*(rule.push for rule in RULES.values() if rule.push)]
_COLUMNS = [list(RULES), *map(list, zip(*RULES.values(), strict=True))][:4]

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
        await run(SQL["enqueue"], (*zip(*heard, strict=True), WAKE_UP, *limits, FAN_OUT, *_COLUMNS))
