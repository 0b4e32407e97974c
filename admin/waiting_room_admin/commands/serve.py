"""`serve`."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from waiting_room.logs import configure_logs
from waiting_room.runtime.serve import serve
from waiting_room.settings import Role, Settings
from waiting_room_admin.command_line import DataDir
from waiting_room_admin.console.site import console_routes

commands = typer.Typer()


@commands.command("serve")
def serve_command(
    host: Annotated[str | None, typer.Option(help="The address to listen on. [127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. [8080]")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Web processes. [one per core, four at most]")
    ] = None,
    role: Annotated[
        list[Role] | None, typer.Option(help="Run only this part. Repeatable. [all]")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Run the service until SIGINT or SIGTERM."""
    settings = Settings.load(
        host=host, port=port, workers=workers, role=role or None, data_dir=data_dir
    )
    configure_logs(settings.log_level)
    serve(settings, console_routes, partial(_announce, data_dir))


def _announce(data_dir: Path | None, settings: Settings, socket_count: int) -> None:
    room = f", with room for {socket_count:,} sockets" if socket_count else ""
    is_checkout = Path(os.environ.get("VIRTUAL_ENV", "/")).parent / "run" == Path("run").absolute()
    command = ["./run"] * is_checkout + ["waiting-room", "tenant:create", "my-shop"]
    if data_dir:
        command += ["--data-dir", str(data_dir)]
    print(f"waiting-room is listening on {settings.listening_url}{room}.")
    print(f"Next, in another terminal: {shlex.join(command)}", flush=True)
