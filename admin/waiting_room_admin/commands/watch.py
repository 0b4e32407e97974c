"""`queue:watch`. It works while Postgres is down."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import count as count_from
from typing import Annotated, Any

import typer

from waiting_room.errors import Unavailable
from waiting_room.model.queue import QueueView
from waiting_room.model.times import format_ms
from waiting_room.services import Services
from waiting_room_admin.command_line import AsJson, DataDir, QueueId, with_queue
from waiting_room_admin.terminal import cell, print_json

commands = typer.Typer()

RATE_WINDOW_MS = 60_000
LINES_PER_HEADING = 20
WATCHED = {
    "at": 20,
    "status": 9,
    "waiting": 9,
    "active": 7,
    "capacity": 8,
    "joinsPerMinute": 14,
    "admissionsPerMinute": 19,
    "estimatedWaitSeconds": 20,
}
"""The columns, each with its width."""


@commands.command("queue:watch")
def watch_queue(
    queue_id: QueueId,
    every: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds between lines.")] = 2,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many lines.")] = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Print a queue's live figures until Ctrl-C."""

    async def watch(services: Services, _: QueueView) -> None:
        recent: deque[QueueView] = deque()
        for line in range(count) if count else count_from():
            await asyncio.sleep(every if line else 0)
            if not as_json and line % LINES_PER_HEADING == 0:
                _print_line(list(WATCHED))
            try:
                recent.append(await services.queues.control.describe(None, queue_id))
            except Unavailable as outage:
                typer.echo(str(outage), err=True)
                continue
            since_ms = recent[-1].snapshot.now_ms - RATE_WINDOW_MS
            while len(recent) > 2 and recent[0].snapshot.now_ms < since_ms:
                recent.popleft()
            figures = _figures(recent[0], recent[-1])
            if as_json:
                print_json(figures)
            else:
                _print_line([figures[name] for name in WATCHED])

    with_queue(queue_id, watch, data_dir)


def _figures(earlier: QueueView, view: QueueView) -> dict[str, Any]:
    live = view.snapshot
    minutes = (live.now_ms - earlier.snapshot.now_ms) / 60_000

    def per_minute(growth: int) -> int | None:
        return round(growth / minutes) if minutes > 0 else None

    return {
        "at": format_ms(live.now_ms // 1000 * 1000),
        "status": live.status,
        "waiting": live.waiting,
        "active": live.active,
        "capacity": live.capacity,
        "joinsPerMinute": per_minute(view.totals.joined - earlier.totals.joined),
        "admissionsPerMinute": per_minute(view.totals.admitted - earlier.totals.admitted),
        "estimatedWaitSeconds": live.estimated_wait_seconds(live.waiting + 1),
        "totals": view.totals.model_dump(),
    }


def _print_line(values: Sequence[object]) -> None:
    cells = (
        cell(value).rjust(width) for value, width in zip(values, WATCHED.values(), strict=True)
    )
    print("  ".join(cells), flush=True)
