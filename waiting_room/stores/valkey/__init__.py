"""The one connection to Valkey. Every failure leaves here as `Unavailable`."""

from waiting_room.stores.valkey.client import (
    TIMEOUT_SECONDS,
    OutOfMemory,
    Script,
    ValkeyClient,
    ValkeyUnavailable,
)
from waiting_room.stores.valkey.node import BINDING_KEY

__all__ = [
    "BINDING_KEY",
    "TIMEOUT_SECONDS",
    "OutOfMemory",
    "Script",
    "ValkeyClient",
    "ValkeyUnavailable",
]
