"""What commands share: reaching the stores, and common options."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from waiting_room.embedded import open_stores
from waiting_room.errors import SetupError
from waiting_room.logs import configure_logs
from waiting_room.model.ids import QUEUE_ID
from waiting_room.services import Services, open_services
from waiting_room.settings import Settings
from waiting_room.supervisor.preparation import prepare_stores

Result = TypeVar("Result")


def _checked_queue_id(text: str) -> str:
    if not QUEUE_ID.fullmatch(text.strip()):
        raise SetupError(f"{text!r} is not a queue's id. `queue:list` shows the ids.")
    return text.strip()


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the embedded stores keep their data.", show_default=False)
]
TenantName = Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's name or id.")]
QueueId = Annotated[
    str, typer.Argument(metavar="QUEUE", help="The queue's id.", callback=_checked_queue_id)
]


def with_services(
    work: Callable[[Services], Awaitable[Result]], data_dir: Path | None, *, prepared: bool = True
) -> Result:
    """Runs `work` on the configured stores, starting the embedded ones if nobody has.

    Unless `prepared`, nothing is migrated, and `work` begins even while a store is down.
    """

    async def run(settings: Settings) -> Result:
        async with open_services(settings) as services:
            if prepared:
                await prepare_stores(services, for_serving=False)
            return await work(services)

    configure_logs("error")
    with open_stores(Settings.load(data_dir=data_dir)) as settings:
        return asyncio.run(run(settings))
