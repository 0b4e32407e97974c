"""A mark in Valkey that Postgres has this release's schema, so an instance may start without it."""

import hashlib
from contextlib import suppress
from urllib.parse import urlsplit

from waiting_room.stores.postgres.database import Database
from waiting_room.stores.postgres.migrate import known_revisions
from waiting_room.stores.valkey import OutOfMemory, ValkeyClient


def migrated_key(database: Database) -> str:
    address = urlsplit(database.dsn)
    place = f"{address.netloc.rpartition('@')[2]}{address.path}"
    return f"wr:migrated:{hashlib.sha256(place.encode()).hexdigest()[:16]}:{known_revisions()[-1]}"


async def note_migrated(valkey: ValkeyClient, database: Database) -> None:
    with suppress(OutOfMemory):
        await valkey.command("SET", migrated_key(database), 1)
