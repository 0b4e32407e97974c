"""`demo`."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from waiting_room.logs import configure_logs
from waiting_room.runtime.listeners import check_port, open_listeners, raise_open_file_limit
from waiting_room.settings import Settings
from waiting_room_admin.demo.interrupts import raise_on_interrupt, run_until_interrupted
from waiting_room_admin.demo.sale import ADMISSIONS_PER_SECOND
from waiting_room_admin.demo.service import temporary_service
from waiting_room_admin.demo.show import run_show

commands = typer.Typer()

HOST = "127.0.0.1"


@commands.command("demo")
def demo(
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65534,
            help="The service's port; the box office takes the next. 0 picks both.",
        ),
    ] = 0,
    crowd: Annotated[int, typer.Option(min=1, max=2000, help="People ahead of you.")] = 140,
) -> None:
    """Try it: a box office, its waiting room and a simulated crowd, on temporary data."""
    configure_logs("error")
    raise_open_file_limit()
    raise_on_interrupt()
    (listener,) = open_listeners(HOST, check_port(HOST, port and port + 1), 1)
    service_port = check_port(HOST, port)
    with suppress(KeyboardInterrupt), listener, temporary_service(service_port) as settings:
        announce = partial(_announce, settings, crowd)
        run_until_interrupted(run_show(settings, listener, crowd, announce))


def _announce(settings: Settings, crowd: int, box_office_url: str, api_key: str) -> None:
    print(
        f"""
Open {box_office_url} and press "Buy tickets".
About {crowd} simulated fans are ahead of you, and {ADMISSIONS_PER_SECOND} get in each second.

To run the sale, open {settings.base_url}/admin and sign in with this key:
{api_key}

Ctrl-C stops the demo and deletes its data.""",
        flush=True,
    )
