"""Deletes in batches small enough that a sale does not notice."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.stores.postgres.database import Database

BATCH_SIZE = 500
BATCH_SECONDS = 30


async def in_batches(
    database: Database, drop_batch: Callable[[AsyncConnection], Awaitable[int]]
) -> int:
    total = 0
    while True:
        began = time.monotonic()
        async with database.transaction(BATCH_SECONDS) as connection:
            count = await drop_batch(connection)
        if count == 0:
            return total
        total += count
        # Resting as long as the batch took gives way most when Postgres is busiest.
        await asyncio.sleep(time.monotonic() - began)


async def drop_older(database: Database, moment: Any, life: timedelta) -> None:
    """Drops the rows in which the column `moment` is further back than `life`."""
    key, is_old = moment.table.primary_key, moment < func.now() - life
    batch = select(*key).where(is_old).limit(BATCH_SIZE)

    async def drop_batch(connection: AsyncConnection) -> int:
        statement = delete(moment.table).where(tuple_(*key).in_(batch), is_old)
        return (await connection.execute(statement)).rowcount

    await in_batches(database, drop_batch)
