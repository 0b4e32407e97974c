"""What commands share: reaching the stores, and common options."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from waiting_room.embedded import open_stores
from waiting_room.logs import configure_logs
from waiting_room.services import Services, open_services
from waiting_room.settings import Settings
from waiting_room.supervisor.preparation import prepare_stores

Result = TypeVar("Result")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
DataDir = Annotated[
    Path | None, typer.Option(help="Where the embedded stores keep their data.", show_default=False)
]


def with_services(work: Callable[[Services], Awaitable[Result]], data_dir: Path | None) -> Result:
    """Runs `work` on the configured stores, starting the embedded ones if nobody has."""

    async def run(settings: Settings) -> Result:
        async with open_services(settings) as services:
            await prepare_stores(services, for_serving=False)
            return await work(services)

    configure_logs("error")
    with open_stores(Settings.load(data_dir=data_dir)) as settings:
        return asyncio.run(run(settings))
