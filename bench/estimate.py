"""How far estimates are from the waits that followed, over the seeded sales of sales.py.

Each sale runs with the operator's guess and without. An error is a share of the wait that was
left. Each sale counts alike, and only visitors who stayed for their turn count.
"""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from bench.harness.report import BenchError, Options, Report, main, percentile, progress
from bench.harness.servers import running_valkey
from bench.sales import Person, Recording, Run, seeded_sale
from waiting_room.model.queue import QueueSnapshot
from waiting_room.stores.valkey import ValkeyClient

ASKED_PER_SALE = 100
# The most that the median error may be, in percent. Other moments are shown without a target.
TARGETS = {
    "with a guess, on joining": 20,
    "with a guess, before any session ended": 20,
    "no guess, a quarter turned over": 30,
    "no guess, halfway through the sale": 15,
    "no guess, halfway through their wait": 15,
}


class Told(NamedTuple):
    seconds: int
    low: int
    high: int
    true_seconds: float

    @property
    def error(self) -> float:
        return (self.seconds - self.true_seconds) / self.true_seconds * 100


def _told(queue: QueueSnapshot, position: int, true_seconds: float) -> Told:
    seconds, span = queue.estimator.at(position)
    if seconds is None or span is None or not span[0] <= seconds <= span[1]:
        raise BenchError(f"position {position} was told {seconds} in {span}, by {queue}")
    return Told(seconds, span[0], span[1], true_seconds)


def _spread(people: Sequence[Person]) -> list[Person]:
    """As many of a small sale as of a large one, so that each counts alike."""
    places = range(ASKED_PER_SALE if people else 0)
    return [people[int((place + 0.5) * len(people) / ASKED_PER_SALE)] for place in places]


def _on_joining(people: Sequence[Person]) -> Iterator[Told]:
    for person in _spread(people):
        assert person.queue and person.position
        yield _told(person.queue, person.position, person.left_line_at - person.arrives_at)


def _told_later(recording: Recording, person: Person, at: float) -> Told:
    """By the last snapshot of that moment or before it."""
    snapshots, people = recording.snapshots, recording.sale.people
    queue = snapshots[bisect_left(snapshots, at + 1e-9, key=lambda each: each[0]) - 1][1]
    ahead = people[: next(index for index, each in enumerate(people) if each is person)]
    position = 1 + sum(each.left_line_at > at for each in ahead)
    return _told(queue, position, person.left_line_at - at)


def moments(recording: Recording) -> dict[str, Iterable[Told]]:
    people = [each for each in recording.sale.people if each.was_admitted and each.position]
    people = [each for each in people if each.left_line_at > each.arrives_at]

    def whole_line(at: float) -> Iterator[Told]:
        line = [each for each in people if each.arrives_at <= at < each.left_line_at]
        return (_told_later(recording, person, at) for person in _spread(line))

    first_end = min(
        each.left_line_at + (each.visit_seconds or float("inf")) for each in recording.sale.people
    )
    return {
        "on joining": _on_joining(people),
        "before any session ended": _on_joining([p for p in people if p.arrives_at < first_end]),
        "a quarter turned over": whole_line(recording.quarter_at),
        "halfway through the sale": whole_line(people[-1].left_line_at / 2),
        "halfway through their wait": (
            _told_later(recording, each, (each.arrives_at + each.left_line_at) / 2)
            for each in _spread(people)
        ),
    }


async def measure(valkey: ValkeyClient, seeds: range, capacity: int, report: Report) -> None:
    told: dict[str, list[Told]] = defaultdict(list)
    for label, with_guess in (("with a guess", True), ("no guess", False)):
        progress(f"{len(seeds)} sales, {label}")
        runs = (Run(valkey, seeded_sale(seed, capacity), with_guess=with_guess) for seed in seeds)
        for recording in await asyncio.gather(*(run.record() for run in runs)):
            for moment, estimates in moments(recording).items():
                told[f"{label}, {moment}"] += estimates
    for name, estimates in told.items():
        errors = [each.error for each in estimates]
        held = fmean(each.low <= each.true_seconds <= each.high for each in estimates)
        width = percentile((each.high / max(1, each.low) for each in estimates), 50)
        median = percentile(map(abs, errors), 50)
        report.add(f"{name}: median error", median, "%", at_most=TARGETS.get(name))
        report.add(f"{name}: bias (above 0: too long)", percentile(errors, 50), "%")
        report.add(f"{name}: range held", held * 100, "%", at_least=85)
        widest = 2 if "halfway" in name else None
        report.add(f"{name}: median top over bottom", width, "times", at_most=widest)


async def estimate(options: Options, report: Report) -> None:
    seeds = range(options.first_seed, options.first_seed + options.sales)
    async with running_valkey() as valkey:
        await measure(valkey, seeds, options.largest_capacity, report)


if __name__ == "__main__":
    main(estimate, sales=(30, 6), first_seed=(1000, 1000), largest_capacity=(120, 60))
