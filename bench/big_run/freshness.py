"""How long sockets showed a position that was no longer true.

Nobody leaves the line but by admission, so history gives the truth: the Nth ticket to join is at
position N - A after A admissions.
"""

from collections.abc import Iterator, Sequence

from bench.harness.sockets import Trace

FRONT_PLACES = 1000


def delays(
    trace: Trace, number: int, admitted_at: Sequence[float], until: float, within_places: int
) -> Iterator[float]:
    """Seconds from a change to the next message, for changes within so many places of the front.

    `number` counts from 1 in order of joining. A change that no message followed counts up to
    the ticket's admission or `until`, so silence cannot pass for freshness.
    """
    if number <= len(admitted_at):
        until = min(until, admitted_at[number - 1])
    next_message_at = [*(received_at for received_at, _ in trace[1:]), until]
    for (_, shown), replaced_at in zip(trace, next_message_at, strict=False):
        admissions_until_change = number - min(shown - 1, within_places)
        if admissions_until_change <= len(admitted_at):
            delay = min(replaced_at, until) - admitted_at[admissions_until_change - 1]
            if delay > 0:
                yield delay
