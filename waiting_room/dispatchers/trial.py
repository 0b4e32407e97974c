"""One push outside the outbox, to try a tenant's credentials and a device."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

from waiting_room.dispatchers.channel import Outcome
from waiting_room.dispatchers.lanes import ChannelName
from waiting_room.dispatchers.providers import open_provider
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.push_settings import PushSettings
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.settlement import UNREADABLE
from waiting_room.dispatchers.texts import Facts, write_alert
from waiting_room.model.ticket import Device
from waiting_room.services import Services
from waiting_room.tokens.keyring import UnreadableCiphertext

LIFETIME = timedelta(minutes=10)


async def send_trial_push(
    services: Services, settings: DispatchSettings, tenant_id: str, device: Device
) -> Outcome:
    """It looks like an admission to a queue named Test, but no app can take it for one."""
    name = ChannelName(device.platform)
    stored = PushSettings(services.database, services.tenants, services.keyring, tenant_id)
    account, messages = await stored.account(name), await stored.messages()
    facts = Facts("Test", LIFETIME.total_seconds())
    title, body = write_alert(messages, device.locale, "admitted", None, facts)
    push = Push(
        id=str(uuid.uuid4()),
        device_token=device.token,
        title=title,
        body=body,
        data={"type": "test"},
        thread="test",
        urgent=True,
        expires_at=datetime.now(UTC) + LIFETIME,
        android_channel_id=messages.android_channel_id,
    )
    try:
        channel = await asyncio.to_thread(
            open_provider, name, tenant_id, account.sealed, services.keyring, settings
        )
    except UnreadableCiphertext:
        return UNREADABLE
    try:
        return await channel.attempt(push)
    finally:
        await channel.close()
