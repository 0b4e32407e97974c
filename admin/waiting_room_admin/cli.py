"""The `waiting-room` command.

Importing the service takes a second or more. So the commands are listed from a table, and only the
module of the one that is run is imported.
"""

import gc
import importlib
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from waiting_room.errors import Problem, SetupError
from waiting_room_admin import commands
from waiting_room_admin.terminal import plain

HELP_OPTIONS = ["-h", "--help"]


def _fail(message: str, status: int) -> NoReturn:
    print(f"waiting-room: {plain(message)}", file=sys.stderr)
    raise typer.Exit(status)


class OneLineErrors(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0].startswith("-") and args[0] not in HELP_OPTIONS:
            option = args[0].partition("=")[0]
            _fail(f"Name a command before {option}. `waiting-room --help` lists them.", 2)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, Problem) as error:
            cause = getattr(error, "cause", None)
            _fail(f"{error} ({cause})" if cause else str(error), 1)
        except typer.TyperException as error:
            message = error.format_message().replace("Value error, ", "")
            _fail(" ".join(message.split()), error.exit_code)


def create_cli(wanted: str | None) -> typer.Typer:
    """Only the `wanted` command can be run. The others are there to be listed."""
    cli = typer.Typer(
        cls=OneLineErrors,
        help="A self-hosted virtual waiting room.",
        no_args_is_help=True,
        add_completion=False,
        context_settings={"help_option_names": HELP_OPTIONS},
        # Rich tracebacks print local variables, and with them keys.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module, summaries in commands.SUMMARIES.items():
        if wanted in summaries:
            cli.add_typer(importlib.import_module(f"{commands.__name__}.{module}").commands)
        else:
            for name, summary in summaries.items():
                cli.command(name, short_help=summary)(lambda: None)
    return cli


def main() -> None:
    for word in sys.argv[1:]:
        # Python keeps bytes that are not text as surrogates, which no store takes.
        if any("\ud800" <= character <= "\udfff" for character in word):
            sys.exit(f"waiting-room: {word!a} is not UTF-8.")
    wanted = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    # Imports leave next to no garbage, and looking for it takes over a quarter of their time.
    gc.disable()
    cli = create_cli(wanted)
    gc.freeze()
    gc.enable()
    cli(prog_name="waiting-room")
