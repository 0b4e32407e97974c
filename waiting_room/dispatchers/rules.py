"""Which event makes which delivery."""

from typing import Any, Literal, NamedTuple

from waiting_room.dispatchers.lanes import Lane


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
    "turn.near": Rule(Lane.NORMAL, "turn_near", webhook=False),
    "ticket.completed": Rule(Lane.NORMAL),
    "ticket.session_expired": Rule(Lane.NORMAL, "session_expired"),
    "ticket.cancelled": Rule(Lane.BULK, "cancelled", silent_reason="left"),
    "ticket.expired": Rule(Lane.BULK, "expired"),
}
EventType: Any = Literal[*(event for event, rule in RULES.items() if rule.webhook)]
PushType: Any = Literal[*(rule.push for rule in RULES.values() if rule.push)]
