"""The push channels of the registry, and their stored credentials."""

from importlib import import_module

from waiting_room.dispatchers.channel import Channel
from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.provider import Provider
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.model.stored import read_stored
from waiting_room.settings import Settings
from waiting_room.tokens import Keyring

PROVIDERS: dict[str, Provider] = {
    name.value: import_module(f"waiting_room.dispatchers.channels.{name}").PROVIDER
    for name in ChannelName
    if name is not ChannelName.WEBHOOK
}
SealedAccount = tuple[str, str, str]  # the tenant, the channel and its encrypted credentials


def sealing_context(tenant_id: str, name: str) -> str:
    return f"push/{tenant_id}/{name}"


def open_provider(
    keyring: Keyring, settings: DispatchSettings, service: Settings, account: SealedAccount
) -> Channel[Push]:
    """Blocks, so call it in a thread."""
    tenant_id, name, sealed = account
    provider = PROVIDERS[name]
    text = keyring.decrypt(sealed, context=sealing_context(tenant_id, name))
    credentials = read_stored(provider.stored or provider.credentials, text)
    return provider.sender(credentials, settings, service)
