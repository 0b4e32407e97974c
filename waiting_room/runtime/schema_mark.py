"""A mark in Valkey that Postgres has this release's schema, so an instance may start without it."""

import hashlib
from contextlib import suppress
from urllib.parse import urlsplit

from waiting_room.services import Services
from waiting_room.stores.postgres.migrate import known_revisions
from waiting_room.stores.valkey import OutOfMemory


def migrated_key(services: Services) -> str:
    address = urlsplit(services.settings.database_url or "")
    place = f"{address.netloc.rpartition('@')[2]}{address.path}"
    return f"wr:migrated:{hashlib.sha256(place.encode()).hexdigest()[:16]}:{known_revisions()[-1]}"


async def note_migrated(services: Services) -> None:
    with suppress(OutOfMemory):
        await services.valkey.command("SET", migrated_key(services), 1)
