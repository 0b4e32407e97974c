import uuid
from datetime import UTC, datetime, timedelta

from support.web_push import CONTACT
from waiting_room.dispatchers.channels.email import EmailChannel, EmailCredentials
from waiting_room.dispatchers.channels.webpush import WebPushChannel
from waiting_room.dispatchers.devices import Device
from waiting_room.dispatchers.providers import PROVIDERS
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.settings import Settings


def push_to(token, **changes):
    fields = {
        "id": str(uuid.uuid4()),
        "device_token": token,
        "title": "It's your turn",
        "body": "Go ahead.",
        "data": {"type": "admitted"},
        "thread": "t1",
        "urgent": True,
        "expires_at": datetime.now(UTC) + timedelta(seconds=600),
    }
    return Push(**fields | changes)


LOOPBACK = Settings(allow_private_targets=["127.0.0.1"])


def mail_channel(server, service=LOOPBACK, **changes):
    account = EmailCredentials.model_validate(server.account | changes)
    return EmailChannel(account, DispatchSettings(), service)


def web_push_channel(server, service=LOOPBACK, **changes):
    """With the stored token of a browser that has subscribed to it."""
    account = PROVIDERS["webpush"].stored(**CONTACT | changes)
    device = Device(**server.subscribe(account.public_part()["public_key"]))
    return WebPushChannel(account, DispatchSettings(), service), device.checked(LOOPBACK).token
