"""A tenant's push credentials and texts."""

from waiting_room.dispatchers.channels.credentials import (
    ApnsAccount,
    ApnsCredentials,
    FcmAccount,
    FcmCredentials,
)
from waiting_room.dispatchers.lanes import ChannelName
from waiting_room.dispatchers.push_settings import PushSettings, public_view
from waiting_room.dispatchers.texts import PushMessages
from waiting_room.web.call import Call
from waiting_room.web.credentials import ADMIN, OPERATOR, SUPPORT
from waiting_room.web.openapi import NONE_SET
from waiting_room.web.replies import Reply, json_reply, no_content
from waiting_room.web.routes import Routes

routes = Routes("Notifications")


def _settings(call: Call) -> PushSettings:
    services = call.services
    return PushSettings(services.database, services.tenants, services.keyring, call.tenant_id)


@routes.add("PUT", "/push/fcm", by=ADMIN, replies={200: FcmAccount})
async def save_fcm(call: Call, body: FcmCredentials) -> Reply:
    """Saves the Firebase service account that sends the tenant's FCM pushes."""
    row = await _settings(call).save_account(ChannelName.FCM, body)
    return json_reply(FcmAccount(**public_view(row)))


@routes.add("GET", "/push/fcm", by=ADMIN, replies={200: FcmAccount, 404: NONE_SET})
async def read_fcm(call: Call) -> Reply:
    """Tells which service account is saved. Its key is never read back."""
    return json_reply(FcmAccount(**public_view(await _settings(call).account(ChannelName.FCM))))


@routes.add("DELETE", "/push/fcm", by=ADMIN, replies={204: None})
async def delete_fcm(call: Call) -> Reply:
    """Forgets the service account. FCM pushes are then skipped."""
    await _settings(call).delete_account(ChannelName.FCM)
    return no_content()


@routes.add("PUT", "/push/apns", by=ADMIN, replies={200: ApnsAccount})
async def save_apns(call: Call, body: ApnsCredentials) -> Reply:
    """Saves the Apple key that sends the tenant's APNs pushes."""
    row = await _settings(call).save_account(ChannelName.APNS, body)
    return json_reply(ApnsAccount(**public_view(row)))


@routes.add("GET", "/push/apns", by=ADMIN, replies={200: ApnsAccount, 404: NONE_SET})
async def read_apns(call: Call) -> Reply:
    """Tells which Apple key is saved. The key itself is never read back."""
    return json_reply(ApnsAccount(**public_view(await _settings(call).account(ChannelName.APNS))))


@routes.add("DELETE", "/push/apns", by=ADMIN, replies={204: None})
async def delete_apns(call: Call) -> Reply:
    """Forgets the Apple key. APNs pushes are then skipped."""
    await _settings(call).delete_account(ChannelName.APNS)
    return no_content()


@routes.add("PUT", "/push/messages", by=OPERATOR, replies={200: PushMessages})
async def save_messages(call: Call, body: PushMessages) -> Reply:
    """Replaces the tenant's own push texts and deep link."""
    await _settings(call).save_messages(body)
    return json_reply(body)


@routes.add("GET", "/push/messages", by=SUPPORT, replies={200: PushMessages})
async def read_messages(call: Call) -> Reply:
    """Reads the tenant's own push texts and deep link."""
    return json_reply(await _settings(call).messages())


@routes.add("DELETE", "/push/messages", by=OPERATOR, replies={204: None})
async def delete_messages(call: Call) -> Reply:
    """Goes back to the built-in texts and link."""
    await _settings(call).delete_messages()
    return no_content()
