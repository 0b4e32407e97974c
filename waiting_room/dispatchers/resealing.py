"""Encrypts push credentials and webhook secrets again, so that an earlier root secret can go."""

from typing import NamedTuple

from sqlalchemy import text as sql
from sqlmodel import select

from waiting_room.dispatchers import endpoints, providers
from waiting_room.dispatchers.tables import PushAccountRow, WebhookRow
from waiting_room.stores.postgres.database import Database
from waiting_room.tokens.keyring import Keyring, UnreadableCiphertext

TIMEOUT_SECONDS = 120


class Resealed(NamedTuple):
    done: int
    unreadable: list[str]
    """What no configured secret decrypts, such as `push/<tenant>/fcm`. It is left as it was."""


async def reseal(database: Database, keyring: Keyring) -> Resealed:
    """Covers every tenant. Safe to repeat, and while the service runs."""
    async with database.session(TIMEOUT_SECONDS) as session:
        accounts = await session.exec(select(PushAccountRow).with_for_update())
        webhooks = await session.exec(select(WebhookRow).with_for_update())
        rows: dict[str, PushAccountRow | WebhookRow] = {
            **{providers.sealing_context(row.tenant_id, row.channel): row for row in accounts},
            **{endpoints.sealing_context(row.tenant_id, row.id): row for row in webhooks},
        }
        unreadable = []
        for context, row in rows.items():
            try:
                text = keyring.decrypt(row.sealed, context=context)
            except UnreadableCiphertext:
                unreadable.append(context)
            else:
                row.sealed = keyring.encrypt(text, context=context)
    return Resealed(len(rows) - len(unreadable), unreadable)


async def survey(database: Database, keyring: Keyring) -> Resealed:
    """What `reseal` would answer. It changes nothing, and reads any schema."""
    push = select(PushAccountRow.tenant_id, PushAccountRow.channel, PushAccountRow.sealed)
    hooks = select(WebhookRow.tenant_id, WebhookRow.id, WebhookRow.sealed)
    async with database.transaction(TIMEOUT_SECONDS) as connection:
        if await connection.scalar(sql("SELECT to_regclass('webhooks')")) is None:
            return Resealed(0, [])
        values = {
            context_of(tenant_id, name): sealed
            for query, context_of in (
                (push, providers.sealing_context),
                (hooks, endpoints.sealing_context),
            )
            for tenant_id, name, sealed in await connection.execute(query)
        }
    unreadable = []
    for context, sealed in values.items():
        try:
            keyring.decrypt(sealed, context=context)
        except UnreadableCiphertext:
            unreadable.append(context)
    return Resealed(len(values) - len(unreadable), unreadable)
