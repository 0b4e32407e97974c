"""Goes through a queue's events once, in order, and checks the cap and the order as it goes."""

from collections import Counter, OrderedDict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, pairwise, repeat

from waiting_room_admin.simulation.client import Json
from waiting_room_admin.simulation.rehearsal import Sample

ABSENCES = ("unclaimed", "idle", "abandoned")


@dataclass
class Replay:
    """Its seconds are those of the wall clock."""

    waits: dict[str, float] = field(default_factory=dict)
    """By ticket, in order of admission."""
    outcomes: Counter[str] = field(default_factory=Counter)
    missed_deadlines: int = 0
    max_waiting: int = 0
    max_sessions: int = 0
    over_capacity: int = 0
    out_of_turn: int = 0
    slot_seconds: float = 0
    """While anyone waited, as are the two below."""
    empty_slot_seconds: float = 0
    no_show_slot_seconds: float = 0


def replay(events: Sequence[Json], samples: Sequence[Sample], no_shows: Container[str]) -> Replay:
    found = Replay()
    line: OrderedDict[str, float] = OrderedDict()
    sessions: set[str] = set()
    held_by_no_shows, before = 0, 0.0
    for event, (low, high) in zip(events, _capacities(samples), strict=False):
        ticket, now = (
            event["data"]["ticketId"],
            datetime.fromisoformat(event["timestamp"]).timestamp(),
        )
        if line and now > before:
            found.max_waiting = max(found.max_waiting, len(line))
            found.slot_seconds += max(low, len(sessions)) * (now - before)
            found.empty_slot_seconds += max(0, low - len(sessions)) * (now - before)
            found.no_show_slot_seconds += held_by_no_shows * (now - before)
        before = now

        status = event["type"].removeprefix("ticket.")
        if status == "joined":
            line[ticket] = now
        elif status == "admitted":
            found.out_of_turn += next(iter(line), None) != ticket
            found.waits[ticket] = now - line.pop(ticket, now)
            sessions.add(ticket)
            held_by_no_shows += ticket in no_shows
            found.over_capacity += len(sessions) > high
            found.max_sessions = max(found.max_sessions, len(sessions))
        else:
            line.pop(ticket, None)
            held_by_no_shows -= ticket in sessions and ticket in no_shows
            sessions.discard(ticket)
            reason = event["data"]["reason"]
            found.outcomes[f"{status}: {reason}" if reason else status] += 1
            found.missed_deadlines += reason in ABSENCES and ticket not in no_shows
    found.max_waiting = max(found.max_waiting, len(line))
    return found


def _capacities(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """For each event, the least and the most that the capacity may have been: it can be steered."""
    for earlier, later in pairwise(samples):
        low, high = sorted((earlier.capacity, later.capacity))
        yield from repeat((low, high), later.events - earlier.events)


def max_concurrent(spans: Iterable[tuple[float, float]]) -> int:
    steps = sorted(step for start, end in spans if start < end for step in ((start, 1), (end, -1)))
    return max(accumulate(change for _, change in steps), default=0)
