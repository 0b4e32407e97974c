"""How good a queue's estimates were, from the sample that told.lua takes."""

from collections.abc import Iterable, Iterator
from typing import Any

from waiting_room.model.fields import Output
from waiting_room.model.queue import QueueSnapshot
from waiting_room.model.stored import read_flat

ERROR, RANGE = "estimate_error", "estimate_range"
"""The kinds of tally: by the error in percent, and by whether the range `held` or `missed`."""
MAX_ERROR_PERCENT = 1000


class Estimates(Output):
    """The first estimate of those admitted, against the wait that followed. From a sample."""

    visitors: int
    """How many the sample stands for."""
    median_error: float
    """As a share of the true wait, up to 10."""
    bias: float
    """The median with its sign: above zero, people got in sooner than they were told."""
    within_range: float
    """The share whose wait lay in `waitRangeSeconds`."""


def tallies_of(told: dict[str, Any]) -> Iterator[tuple[str, str]]:
    seconds, span = read_flat(QueueSnapshot, told["queue"]).estimator.at(told["position"])
    if seconds is None or span is None:
        return
    waited = told["waited_ms"] / 1000
    # Estimates are whole seconds, so a wait of less would show any error.
    percent = min(MAX_ERROR_PERCENT, round((seconds / max(1, waited) - 1) * 100))
    yield ERROR, str(percent if percent <= 100 else round(percent, -1))
    yield RANGE, "held" if span[0] <= waited <= span[1] else "missed"


def estimates_of(tallies: Iterable[tuple[str, str, int]]) -> Estimates | None:
    errors, held = [], 0
    for kind, name, count in tallies:
        if kind == ERROR:
            errors.append((int(name), count))
        elif (kind, name) == (RANGE, "held"):
            held = count
    visitors = sum(count for _, count in errors)
    if not visitors:
        return None

    def median(counts: Iterable[tuple[int, int]]) -> float:
        seen = 0
        return next(at for at, count in sorted(counts) if (seen := seen + count) * 2 >= visitors)

    return Estimates(
        visitors=visitors,
        median_error=median((abs(percent), count) for percent, count in errors) / 100,
        bias=median(errors) / 100,
        within_range=round(held / visitors, 3),
    )
