"""A benchmark's command line, and its table of results."""

import argparse
import json
import math
import os
import platform
import resource
import signal
import statistics
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil
import uvloop
from rich import box
from rich.console import Console
from rich.table import Table

from waiting_room.errors import SetupError

Options = argparse.Namespace


class BenchError(Exception):
    """The run is not valid, so it gives no figures."""


@dataclass
class Measure:
    name: str
    unit: str
    at_least: float | None
    at_most: float | None
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            bound, met = f">= {self.at_least:,g}", self.median >= self.at_least
        elif self.at_most is not None:
            bound, met = f"<= {self.at_most:,g}", self.median <= self.at_most
        else:
            return ""
        return f"{bound} {'met' if met else 'MISSED'}"


class Report:
    def __init__(self) -> None:
        self.measures: dict[str, Measure] = {}

    def add(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        """Adding a name again, as each round does, gives it a median and a spread."""
        self.measures.setdefault(name, Measure(name, unit, at_least, at_most)).samples.append(value)

    def table(self) -> Table:
        table = Table("Measure", "Median", "Unit", "Spread", "Target", box=box.MARKDOWN)
        table.columns[1].justify = "right"
        for measure in self.measures.values():
            low, high, count = min(measure.samples), max(measure.samples), len(measure.samples)
            spread = f"{_figure(low)} to {_figure(high)} in {count}" if count > 1 else ""
            median = _figure(measure.median)
            table.add_row(measure.name, median, measure.unit, spread, measure.verdict)
        return table


def percentile(values: Iterable[float], percent: float) -> float:
    """By nearest rank. With no values it is NaN, which misses every target."""
    ordered = sorted(values)
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)] if ordered else math.nan


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main(
    benchmark: Callable[[Options, Report], Awaitable[None]], **sizes: tuple[object, object]
) -> None:
    """Runs a benchmark. Each size becomes a flag, with a full and a `--quick` default."""
    parser = argparse.ArgumentParser(
        description=sys.modules[benchmark.__module__].__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to try it out")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    for name, (full, quick) in sizes.items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=type(full), help=f"default {full}, or {quick} when quick")
    options = parser.parse_args()
    for name, (full, quick) in sizes.items():
        if getattr(options, name) is None:
            setattr(options, name, quick if options.quick else full)

    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    report = Report()

    async def run() -> None:
        await benchmark(options, report)

    try:
        uvloop.run(run())
    except (BenchError, SetupError) as error:
        sys.exit(f"The benchmark failed: {error}")
    finally:
        # What a long run measured before it failed is still worth reading.
        if report.measures:
            _publish(report, {name: getattr(options, name) for name in sizes}, options.json)


def _publish(report: Report, sizes: dict[str, object], json_file: Path | None) -> None:
    machine = (
        f"{os.cpu_count()} cores ({platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )
    console = Console(width=200, markup=False, highlight=False)
    console.print(report.table())
    console.print(f"{machine}; " + ", ".join(f"{name}={size}" for name, size in sizes.items()))
    if json_file:
        measures = [asdict(m) | {"median": m.median} for m in report.measures.values()]
        document = {"machine": machine, "sizes": sizes, "measures": measures}
        json_file.write_text(json.dumps(document, indent=2) + "\n")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
