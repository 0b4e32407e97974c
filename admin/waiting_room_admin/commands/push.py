"""`push:test`."""

from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.trial import send_trial_push
from waiting_room.model.ticket import Device
from waiting_room.services import Services
from waiting_room.web.parsing import invalid_request
from waiting_room_admin.command_line import AsJson, DataDir, TenantName, audit, with_services
from waiting_room_admin.terminal import show_record

commands = typer.Typer()

MEANINGS = {
    Verdict.DELIVERED: "The provider took it. If nothing shows, check the app's permissions.",
    Verdict.REFUSED: "A real push would fail, and would not be retried.",
    Verdict.GONE: "A real push would fail, and the device would be forgotten.",
    Verdict.TRANSIENT: "A real push would be retried.",
}


@commands.command("push:test")
def send_test_push(
    tenant: TenantName,
    platform: Annotated[Literal["fcm", "apns"], typer.Argument(metavar="PLATFORM")],
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="The device's token.")],
    locale: Annotated[str | None, typer.Option(help="The language, such as de-AT.")] = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Send one push through fcm or apns, and explain the answer."""
    try:
        device = Device(platform=platform, token=token.strip(), locale=locale)
    except ValidationError as error:
        raise invalid_request(error) from None
    settings = DispatchSettings.load()

    async def send(services: Services) -> bool:
        tenant_id = (await services.tenants.find(tenant)).id
        outcome = await send_trial_push(services, settings, tenant_id, device)
        await audit(services, tenant_id, "push:test", tenant_id, {"platform": platform})
        is_accepted = outcome.verdict is Verdict.DELIVERED
        meaning = MEANINGS[outcome.verdict]
        fields = {"accepted": is_accepted, "answer": outcome.detail, "meaning": meaning}
        show_record(fields, as_json=as_json)
        return is_accepted

    if not with_services(send, data_dir):
        raise typer.Exit(1)
