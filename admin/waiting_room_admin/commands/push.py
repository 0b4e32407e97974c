"""`push:test`."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from pydantic import ValidationError

from waiting_room.dispatchers.channel import Outcome, Verdict
from waiting_room.dispatchers.courier import UNREADABLE
from waiting_room.dispatchers.devices import Device, Platform
from waiting_room.dispatchers.providers import open_provider
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.push_settings import PushSettings
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.texts import Facts, write_alert
from waiting_room.i18n import language_of
from waiting_room.services import Services
from waiting_room.tokens.keyring import UnreadableCiphertext
from waiting_room.web.parsing import invalid_request
from waiting_room_admin.command_line import AsJson, DataDir, TenantName, audit, with_services
from waiting_room_admin.terminal import show_record

commands = typer.Typer()

LIFETIME = timedelta(minutes=10)
MEANINGS = {
    Verdict.DELIVERED: "The provider took it. If nothing shows, check permissions and spam.",
    Verdict.REFUSED: "A real push would fail, and would not be retried.",
    Verdict.GONE: "A real push would fail, and the device would be forgotten.",
    Verdict.TRANSIENT: "A real push would be retried.",
}


@commands.command("push:test")
def send_test_push(
    tenant: TenantName,
    platform: Annotated[Platform, typer.Argument(metavar="PLATFORM")],
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="Its token or address.")],
    keys: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="P256DH AUTH", help="For webpush: the subscription's keys."),
    ] = None,
    locale: Annotated[str | None, typer.Option(help="The language, such as de-AT.")] = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Send one push to a device, and explain the answer."""
    try:
        own = {"keys": {"p256dh": keys[0], "auth": keys[1]}} if keys else {}
        device = Device(platform=platform, token=token.strip(), locale=locale, **own)
    except ValidationError as error:
        raise invalid_request(error) from None
    settings = DispatchSettings.load()

    async def send(services: Services) -> bool:
        tenant_id = (await services.tenants.find(tenant)).id
        outcome = await _send(services, settings, tenant_id, device)
        await audit(services, tenant_id, "push:test", tenant_id, {"platform": platform})
        is_accepted = outcome.verdict is Verdict.DELIVERED
        meaning = MEANINGS[outcome.verdict]
        fields = {"accepted": is_accepted, "answer": outcome.detail, "meaning": meaning}
        show_record(fields, as_json=as_json)
        return is_accepted

    if not with_services(send, data_dir):
        raise typer.Exit(1)


async def _send(
    services: Services, settings: DispatchSettings, tenant_id: str, device: Device
) -> Outcome:
    """It looks like an admission to a queue named Test, but no app can take it for one."""
    name, token, locale, *_ = device.checked(services.settings)
    stored = PushSettings(services.database, services.tenants, services.keyring, tenant_id)
    account, messages = (
        (tenant_id, name, (await stored.account(name)).sealed),
        await stored.messages(),
    )
    facts = Facts("Test", LIFETIME.total_seconds())
    title, body = write_alert(messages, locale, "admitted", None, facts)
    push = Push(
        id=str(uuid.uuid4()),
        device_token=token,
        title=title,
        body=body,
        data={"type": "test"},
        thread="test",
        urgent=True,
        expires_at=datetime.now(UTC) + LIFETIME,
        android_channel_id=messages.android_channel_id,
        language=language_of(locale),
    )
    try:
        channel = open_provider(services.keyring, settings, services.settings, account)
    except UnreadableCiphertext:
        return UNREADABLE
    try:
        return await channel.attempt(push)
    finally:
        await channel.close()
