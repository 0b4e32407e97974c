"""Opens a push channel. A provider's library is large, so it is imported on first use."""

from waiting_room.dispatchers.channel import Channel
from waiting_room.dispatchers.channels.credentials import ApnsCredentials, FcmCredentials
from waiting_room.dispatchers.lanes import ChannelName
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.push_settings import sealing_context
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.model.stored import read_stored
from waiting_room.tokens import Keyring


def open_provider(
    name: ChannelName, tenant_id: str, sealed: str, keyring: Keyring, settings: DispatchSettings
) -> Channel[Push]:
    """Blocks, so call it in a thread."""
    credentials = keyring.decrypt(sealed, context=sealing_context(tenant_id, name))
    if name is ChannelName.FCM:
        from waiting_room.dispatchers.channels.fcm import FcmChannel

        return FcmChannel(read_stored(FcmCredentials, credentials), settings)
    from waiting_room.dispatchers.channels.apns import ApnsChannel

    return ApnsChannel(read_stored(ApnsCredentials, credentials), settings)
