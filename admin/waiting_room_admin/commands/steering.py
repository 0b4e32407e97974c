"""`queue:…`, for running a sale. These work while Postgres is down."""

from pathlib import Path
from typing import Annotated

import typer

from waiting_room.api.queues import Closing
from waiting_room.capacity.control import Action
from waiting_room.model.queue import QueueView
from waiting_room.services import Services
from waiting_room_admin.command_line import AsJson, DataDir, QueueId, Yes, audit, with_queue
from waiting_room_admin.queue_options import faults_by_option
from waiting_room_admin.terminal import confirm, counted, show_record

commands = typer.Typer()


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
    action: Action,
    data_dir: Path | None,
    *,
    as_json: bool,
    yes: bool = True,
    **details: str,
) -> None:
    async def steer(services: Services, view: QueueView) -> QueueView:
        places = counted(view.snapshot.waiting, "place")
        confirm(f"Close {view.settings.name}? That ends {places} in line, for good.", yes=yes)
        await services.steering.steer(view.tenant_id, queue_id, action, key_id=None, **details)
        await audit(services, view.tenant_id, f"queue:{action}", queue_id, details)
        return await services.queues.control.describe(None, queue_id)

    view = with_queue(queue_id, steer, data_dir)
    fields = {
        "id": view.id,
        "name": view.settings.name,
        "status": view.snapshot.status,
        "paused": view.paused,
        "closedReason": view.closed_reason,
    }
    show_record(fields, as_json=as_json)
