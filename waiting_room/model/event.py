"""An event, as `/events` lists it and as a webhook carries it."""

from typing import Any

from waiting_room.model.fields import Output, Time


class EventData(Output):
    ticket_id: str
    queue_id: str
    subject: str | None
    reason: str | None
    metadata: dict[str, Any] | None


class Event(Output):
    id: str
    type: str
    """`ticket.joined`, or `ticket.` and the status entered."""
    timestamp: Time
    data: EventData
