"""`secret:reencrypt`."""

import typer

from waiting_room.errors import SetupError
from waiting_room.notifications.resealing import reseal
from waiting_room_admin.command_line import AsJson, DataDir, with_services
from waiting_room_admin.terminal import show_record

commands = typer.Typer()


@commands.command("secret:reencrypt")
def reencrypt(as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Encrypt all stored credentials under the current SECRET."""
    done, unreadable = with_services(
        lambda services: reseal(services.database, services.keyring), data_dir
    )
    show_record({"reencrypted": done, "unreadable": unreadable}, as_json=as_json)
    if unreadable:
        raise SetupError(
            "Some values are under a secret that is not configured. "
            "Add it to WAITING_ROOM_PREVIOUS_SECRETS, or have the tenants save them again."
        )
