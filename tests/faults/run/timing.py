"""When each event really happened.

Once Valkey's clock has been stepped, the joins show how far a queue's clock is off: each happened
while its visitor waited for the reply. Between two joins the clock is off by no more than at
either, unless something moved it meanwhile. Then only the order of history is left to go by.
"""

from collections import defaultdict
from dataclasses import replace
from math import inf
from typing import NamedTuple

from tests.faults.run.records import ENDED, LIVE, TICK


class _Join(NamedTuple):
    stamp: float
    sent: float
    received: float


def with_real_times(queue, steps, losses):
    if not steps:
        return queue.events
    # A loss may take with it what the queue had learned about the clock.
    moves = [*steps, *(loss for loss in losses if loss.ended > steps[0].began)]
    timed, stretch, before = [], [], None
    for event in queue.events:
        request = queue.joins.get(event.ticket_id) if event.kind == "joined" else None
        # A ticket that was seated again keeps the time of its first, lost join.
        if request and queue.tickets[event.ticket_id].joined_at == event.at:
            join = _Join(event.at, request.began, request.ended)
            timed += _between(before, join, stretch, moves)
            timed.append(replace(event, real=(join.sent - TICK, join.received)))
            stretch, before = [], join
        else:
            stretch.append(event)
    return timed + _between(before, None, stretch, moves)


def _between(before, after, events, moves):
    began, ended = before.sent if before else -inf, after.received if after else inf
    if ended < min(move.began for move in moves):
        return events
    joins = [join for join in (before, after) if join]
    if not joins or any(move.began <= ended and began <= move.ended for move in moves):
        return [replace(event, real=(began - TICK, ended)) for event in events]
    min_lag = min(join.sent - join.stamp for join in joins) - TICK
    max_lag = max(join.received - join.stamp for join in joins) + TICK
    return [replace(event, real=(event.at + min_lag, event.at + max_lag)) for event in events]


def with_deadlines(queue, losses, max_late_seconds):
    """A write was done by the time that a visitor heard of it, or of a later one."""
    heard = defaultdict(list)
    for told in queue.told:
        if not any(told.sent <= loss.ended and loss.began <= told.received for loss in losses):
            step = told.status if told.status in LIVE else ENDED
            for shown in {"joined", step}:
                heard[told.ticket_id, shown].append(told.received)

    events, done_by = [], inf
    for event in reversed(queue.events):
        # What was heard before the event's time was of a write that got lost. So may be what was
        # heard before a loss, if the event could have come after that loss.
        since = max([event.earliest, *(s.ended for s in losses if s.began <= event.latest)])
        times = [at for at in heard[event.ticket_id, event.step] if at >= since]
        done_by = min([done_by, *times])
        events.append(replace(event, done_by=min(done_by, event.latest + max_late_seconds)))
    return events[::-1]
