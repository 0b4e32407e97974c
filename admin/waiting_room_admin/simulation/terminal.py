"""A rehearsal as the person who started it sees it: progress, Ctrl-C, and the findings."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from waiting_room.errors import SetupError
from waiting_room_admin.simulation import summary
from waiting_room_admin.simulation.client import Client
from waiting_room_admin.simulation.findings import Findings
from waiting_room_admin.simulation.rehearsal import Recording, Rehearsal, Sample
from waiting_room_admin.simulation.scenario import Scenario
from waiting_room_admin.terminal import plain

LOG_LINE_SECONDS = 5
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


async def rehearse(
    client: Client, scenario: Scenario, *, time_limit_seconds: float, keep_queue: bool
) -> Recording:
    rehearsal = Rehearsal(client, scenario)
    with _stop_event(time_limit_seconds) as stop:
        await rehearsal.create_queue()
        try:
            say(
                f"Rehearsing with {scenario.visitors:,} visitors on queue {rehearsal.queue_id}, "
                f"for about {summary.duration(scenario.expected_seconds())}. Ctrl-C stops early."
            )
            with _progress(scenario.visitors) as show:
                return await rehearsal.run(stop, show)
        finally:
            try:
                await rehearsal.clean_up(keep_queue=keep_queue)
            except SetupError as error:
                # The findings, or the run's own error, matter more.
                say(plain(str(error)))


@contextmanager
def _stop_event(time_limit_seconds: float) -> Iterator[asyncio.Event]:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def begin_to_stop(cause: str) -> None:
        say(f"{cause} Cleaning up; Ctrl-C now would leave the queue behind.")
        stop.set()
        restore()

    def restore() -> None:
        timer.cancel()
        for number in STOP_SIGNALS:
            loop.remove_signal_handler(number)

    timer = loop.call_later(time_limit_seconds, begin_to_stop, "The time limit is reached.")
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, begin_to_stop, "Stopped.")
    try:
        yield stop
    finally:
        restore()


@contextmanager
def _progress(visitors: int) -> Iterator[Callable[[Sample], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    bar = Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, auto_refresh=False
    )
    task, next_line_at = bar.add_task("", total=visitors), 0.0

    def show(sample: Sample) -> None:
        nonlocal next_line_at
        counts = f"done, {sample.waiting:,} waiting, {sample.active:,} of {sample.capacity:,} slots"
        bar.update(task, completed=sample.ended, description=counts, refresh=True)
        if not console.is_terminal and sample.seconds >= next_line_at:
            next_line_at = sample.seconds + LOG_LINE_SECONDS
            say(f"{sample.ended:,}/{visitors:,} {counts}")

    with bar:
        yield show


def print_findings(findings: Findings) -> None:
    print(summary.headline(findings), end="\n\n")
    for promise, held, evidence in summary.verdicts(findings):
        print(f"{promise:<18}{'held' if held else 'BROKEN'}: {evidence}")
    for label, text in summary.figures(findings).items():
        print(f"{label:<18}{text}")
    if warning := summary.warning(findings):
        print(f"\n{warning}")
