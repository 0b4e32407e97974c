"""The one connection to Valkey. Every failure leaves here as `Unavailable`."""

from waiting_room.valkey_client.client import (
    TIMEOUT_SECONDS,
    OutOfMemory,
    Script,
    ValkeyClient,
    ValkeyUnavailable,
)
from waiting_room.valkey_client.node import BINDING_KEY

__all__ = [
    "BINDING_KEY",
    "TIMEOUT_SECONDS",
    "OutOfMemory",
    "Script",
    "ValkeyClient",
    "ValkeyUnavailable",
]
