"""The `waiting-room` command."""

import importlib
import pkgutil
import sys

import typer

from waiting_room.errors import Problem, SetupError
from waiting_room_admin import commands


def create_cli() -> typer.Typer:
    cli = typer.Typer(
        help="A self-hosted virtual waiting room.",
        no_args_is_help=True,
        add_completion=False,
        # Rich tracebacks print local variables, and with them keys.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        cli.add_typer(importlib.import_module(f"{commands.__name__}.{found.name}").commands)
    return cli


def main() -> None:
    try:
        create_cli()(prog_name="waiting-room")
    except (SetupError, Problem) as error:
        sys.exit(f"waiting-room: {error}")
