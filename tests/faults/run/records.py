"""What a run leaves for the checker. Times are in seconds, by the one clock of this machine."""

from dataclasses import dataclass, field

LIVE = ("waiting", "admitted")
ENDED = "ended"
"""What a 204 or a 410 says, neither of which names the final status."""


@dataclass
class Told:
    """A visitor learned something that was true at some moment between `sent` and `received`."""

    ticket_id: str
    status: str
    sent: float
    received: float
    subject: str | None = None


@dataclass
class Event:
    id: str
    kind: str
    """`joined`, or the status entered."""
    at: float
    ticket_id: str
    reason: str | None = None


@dataclass
class Ticket:
    joined_at: float
    priority: int = 0
    subject: str | None = None


@dataclass
class QueueRecord:
    capacity: int
    told: list[Told] = field(default_factory=list)
    gave_up: dict[str, float] = field(default_factory=dict)
    """By ticket, when a visitor first asked to end it, walked away, or heard of its end."""
    refusals: list[str] = field(default_factory=list)
    """Answers that no visitor with a genuine token may get."""
    events: list[Event] = field(default_factory=list)
    tickets: dict[str, Ticket] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)
    """Valkey's counts, by the kind of event."""
    delivered: set[str] = field(default_factory=set)


@dataclass
class Loss:
    """A fault that may have taken Valkey's last writes, at some moment in this span."""

    began: float
    ended: float
