"""Encrypts push credentials and webhook secrets again, so that an earlier root secret can go."""

from typing import Any, NamedTuple

from sqlalchemy import text as sql
from sqlalchemy import union_all
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.orm import load_only
from sqlmodel import select

from waiting_room.dispatchers import endpoints, providers
from waiting_room.dispatchers.tables import PushAccountRow, WebhookRow
from waiting_room.stores.postgres.database import Database
from waiting_room.tokens.keyring import Keyring, UnreadableCiphertext

TIMEOUT_SECONDS = 120
SEALED: list[tuple[Any, str, Any]] = [
    (PushAccountRow, "channel", providers.sealing_context),
    (WebhookRow, "id", endpoints.sealing_context),
]


class Resealed(NamedTuple):
    done: int
    unreadable: list[str]
    """What no configured secret decrypts, such as `push/<tenant>/fcm`. It is left as it was."""


async def reseal(database: Database, keyring: Keyring, *, dry_run: bool = False) -> Resealed:
    """Covers every tenant. Safe to repeat, and while serving. A dry run reads any schema."""
    done, unreadable = 0, []
    async with database.session(TIMEOUT_SECONDS) as session:
        if await session.scalar(sql("SELECT to_regclass('webhooks')")) is None:
            return Resealed(0, [])
        for table, name, context_of in SEALED:
            query = select(table).options(load_only(table.tenant_id, table.sealed))
            for row in await session.exec(query if dry_run else query.with_for_update()):
                context = context_of(row.tenant_id, getattr(row, name))
                try:
                    text = keyring.decrypt(row.sealed, context=context)
                except UnreadableCiphertext:
                    unreadable.append(context)
                    continue
                done += 1
                if not dry_run:
                    row.sealed = keyring.encrypt(text, context=context)
    return Resealed(done, unreadable)


async def sealing_key_ids(connection: AsyncConnection) -> list[str]:
    """For each stored credential, the id of the secret that it is under."""
    sealed = union_all(*(select(table.sealed) for table, *_ in SEALED))
    return [value.split(".")[1] for value in await connection.scalars(sealed)]
