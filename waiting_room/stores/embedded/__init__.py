"""The Valkey and Postgres that the service runs for itself when it is given no URLs."""

from waiting_room.stores.embedded.stores import open_stores

__all__ = ["open_stores"]
