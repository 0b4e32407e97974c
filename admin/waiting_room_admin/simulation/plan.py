"""Who comes, when, and what they do. The same plan gives the same people."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    BUYER = "buyers"
    DAWDLER = "dawdlers"
    NO_SHOW = "no-shows"
    RECONNECTOR = "reconnectors"
    POLLER = "pollers"


USUAL_MIX = {
    Kind.BUYER: 60,
    Kind.DAWDLER: 5,
    Kind.NO_SHOW: 10,
    Kind.RECONNECTOR: 15,
    Kind.POLLER: 10,
}
PURCHASE_SPREAD = 0.5
"""The sigma of the log-normal time that a purchase takes."""


@dataclass(frozen=True, slots=True)
class Person:
    subject: str
    kind: Kind
    arrives_after_seconds: float
    purchase_seconds: float


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Times are those of the wall clock."""

    visitors: int
    arrival_seconds: float = 0
    """Everyone arrives within this time, and half of them in its first quarter."""
    purchase_seconds: float = 5
    """The mean time from reaching the site to giving the slot back."""
    mix: Mapping[Kind, float] = field(default_factory=USUAL_MIX.copy)
    """The weight of each kind."""
    seed: int = 1
    endless: bool = False
    """Someone new arrives for each who is done, so the crowd keeps its size."""

    def people(self) -> Iterator[Person]:
        chance = random.Random(self.seed)
        kinds = [kind for kind in Kind if self.mix.get(kind)]
        weights = [self.mix[kind] for kind in kinds]
        for number in itertools.count(1):
            slowness = math.exp(chance.gauss(-(PURCHASE_SPREAD**2) / 2, PURCHASE_SPREAD))
            yield Person(
                subject=f"visitor-{self.seed}-{number}",
                kind=chance.choices(kinds, weights)[0],
                arrives_after_seconds=self.arrival_seconds * chance.random() ** 2,
                purchase_seconds=self.purchase_seconds * slowness,
            )
