"""The geometry of the report's charts. They are plain SVG, so the file needs no script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from waiting_room_admin.simulation.summary import duration

WIDTH, HEIGHT = 440, 200
MAX_POINTS = 600
MAX_TICKS = 5
TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)

Unit = Literal["count", "seconds"]


class Series(NamedTuple):
    name: str
    style: Literal["line", "area", "guide", "dots"]
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    """From zero to a round number."""

    unit: Unit
    step: int
    top: int

    @classmethod
    def over(cls, values: Iterable[float], unit: Unit) -> "Axis":
        peak = max(1, max(values, default=0))
        round_numbers = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]
        steps = (
            round_numbers if unit == "count" else [*TIME_STEPS, *(3600 * n for n in round_numbers)]
        )
        step = next(step for step in steps if step * MAX_TICKS >= peak)
        return cls(unit, step, math.ceil(peak / step) * step)

    def ticks(self) -> list[tuple[float, str]]:
        """Each as a share of the axis, with its label."""
        return [
            (value / self.top, f"{value:,}" if self.unit == "count" else duration(value))
            for value in range(0, self.top + 1, self.step)
        ]


class Chart:
    def __init__(self, title: str, note: str, x: Unit, y: Unit, *series: Series) -> None:
        self.title, self.note, self.series = title, note, series
        self.x = Axis.over((point[0] for each in series for point in each.points), x)
        self.y = Axis.over((point[1] for each in series for point in each.points), y)

    def path(self, series: Series) -> str:
        points = series.points
        if not points:
            return ""
        thinned = [*points[: -1 : math.ceil(len(points) / MAX_POINTS)], points[-1]]
        if series.style == "area":
            thinned = [(points[0][0], 0), *thinned, (points[-1][0], 0)]
        places = [
            f"{x / self.x.top * WIDTH:.1f} {(1 - y / self.y.top) * HEIGHT:.1f}" for x, y in thinned
        ]
        if series.style == "dots":
            return "".join(f"M{place}h0" for place in places)
        return "M" + "L".join(places)
