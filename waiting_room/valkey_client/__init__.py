"""The one connection to Valkey. Every failure leaves here as `Unavailable`."""

from waiting_room.valkey_client.client import (
    TIMEOUT_SECONDS,
    OutOfMemory,
    Script,
    ValkeyClient,
    ValkeyUnavailable,
)

__all__ = ["TIMEOUT_SECONDS", "OutOfMemory", "Script", "ValkeyClient", "ValkeyUnavailable"]
