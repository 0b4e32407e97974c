"""Forgets e-mail addresses as soon as they have served, long before retention would."""

from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.dispatchers.sql import SQL
from waiting_room.stores.postgres.batches import BATCH_SIZE, in_batches
from waiting_room.stores.postgres.database import Database


async def erase_addresses(database: Database) -> None:
    for statement in ("erase_addresses", "drop_sent_mails"):
        await in_batches(database, partial(_run, statement))


async def _run(statement: str, connection: AsyncConnection) -> int:
    return (await connection.exec_driver_sql(SQL[statement], (BATCH_SIZE,))).rowcount
