"""`tenant:…`."""

import json
from typing import Annotated

import typer

from waiting_room.errors import SetupError
from waiting_room_admin.command_line import AsJson, DataDir, with_services

commands = typer.Typer()

LONGEST_NAME = 200


@commands.command("tenant:create")
def create_tenant(
    name: Annotated[str, typer.Argument(help="Unique among this deployment's tenants.")],
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Create a tenant, with an API key and a publishable key."""
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise SetupError(f"A tenant's name must be 1 to {LONGEST_NAME} printable characters.")
    tenant = with_services(lambda services: services.tenants.create(name), data_dir)
    fields = {
        "id": tenant.id,
        "name": tenant.name,
        "apiKey": tenant.api_key,
        "publishableKey": tenant.publishable_key,
    }
    if as_json:
        print(json.dumps(fields))
        return
    for label, value in fields.items():
        print(f"{label:<16}{value}")
    print("\nKeep the API key on your backend. It is not shown again.")
