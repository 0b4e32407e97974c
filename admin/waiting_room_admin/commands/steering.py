"""`queue:…`, for running a sale. These work while Postgres is down."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import count as count_from
from pathlib import Path
from typing import Annotated, Any

import typer

from waiting_room.api.queues import Closing
from waiting_room.capacity.control import Lever
from waiting_room.errors import Unavailable
from waiting_room.model.queue import QueueView
from waiting_room.model.times import format_ms
from waiting_room.services import Services
from waiting_room_admin.command_line import AsJson, DataDir, QueueId, Yes, audit, with_queue
from waiting_room_admin.queue_options import faults_by_option
from waiting_room_admin.terminal import cell, confirm, counted, print_json, show_record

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


@commands.command("queue:pause")
def pause_queue(queue_id: QueueId, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Stop admissions. Joins go on."""
    _steer(queue_id, "pause", data_dir, as_json=as_json)


@commands.command("queue:resume")
def resume_queue(queue_id: QueueId, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Restart admissions."""
    _steer(queue_id, "resume", data_dir, as_json=as_json)


@commands.command("queue:close")
def close_queue(
    queue_id: QueueId,
    reason: Annotated[str, typer.Option(help="What people are told, such as sold_out.")] = "closed",
    yes: Yes = False,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Cancel everyone who waits, and refuse joins."""
    with faults_by_option():
        closing = Closing(reason=reason)
    _steer(queue_id, "close", data_dir, as_json=as_json, yes=yes, **closing.model_dump())


@commands.command("queue:reopen")
def reopen_queue(queue_id: QueueId, as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Open a closed queue again, with an empty line."""
    _steer(queue_id, "reopen", data_dir, as_json=as_json)


def _steer(
    queue_id: str,
    lever: Lever,
    data_dir: Path | None,
    *,
    as_json: bool,
    yes: bool = True,
    **details: str,
) -> None:
    async def steer(services: Services, view: QueueView) -> QueueView:
        places = counted(view.snapshot.waiting, "place")
        confirm(f"Close {view.settings.name}? That ends {places} in line, for good.", yes=yes)
        control = services.queues.control
        await control.steer(view.tenant_id, queue_id, lever, key_id=None, **details)
        await audit(services, view.tenant_id, f"queue:{lever}", queue_id, details)
        return await control.describe(None, queue_id)

    view = with_queue(queue_id, steer, data_dir)
    fields = {
        "id": view.id,
        "name": view.settings.name,
        "status": view.snapshot.status,
        "paused": view.paused,
        "closedReason": view.closed_reason,
    }
    show_record(fields, as_json=as_json)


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
