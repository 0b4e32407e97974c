"""Drops what is past its time, in batches small enough that a sale does not notice."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from sqlalchemy import delete, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel import col

from waiting_room.history.sql import SQL
from waiting_room.queues.tables import QueueRow, TombstoneRow
from waiting_room.queues.tombstones import TOMBSTONE_LIFE
from waiting_room.services import Services
from waiting_room.stores.postgres.database import Database
from waiting_room.tenants.tables import AuditRow

log = structlog.get_logger(__name__)

BATCH_SIZE = 500
BATCH_SECONDS = 30
AUDIT_LIFE = timedelta(days=400)


async def enforce_retention(services: Services) -> None:
    """Any number of processes may do this at once."""
    database = services.database
    async with database.transaction(BATCH_SECONDS) as connection:
        found = await connection.exec_driver_sql(SQL["queues_past_retention"])
        queues: Sequence[Any] = found.all()
    for queue_id, cutoff, is_gone in queues:
        if is_gone:
            await drop_queue(database, queue_id)
            continue
        count = await _in_batches(database, partial(_drop_ended, queue_id, cutoff))
        log.info("tickets_dropped", queue_id=queue_id, count=count)
    await _in_batches(database, partial(_drop_older, TombstoneRow.erased_at, TOMBSTONE_LIFE))
    await _in_batches(database, partial(_drop_older, AuditRow.at, AUDIT_LIFE))


async def drop_queue(database: Database, queue_id: str) -> None:
    """Removes a deleted queue from Postgres. Its row goes last, so that this can be resumed."""

    async def drop_batch(connection: AsyncConnection) -> int:
        dropped = await connection.exec_driver_sql(SQL["drop_queue_batch"], (queue_id, BATCH_SIZE))
        return int(dropped.scalar_one())

    await _in_batches(database, drop_batch)
    async with database.transaction(BATCH_SECONDS) as connection:
        await connection.execute(delete(QueueRow).where(col(QueueRow.id) == queue_id))


async def _in_batches(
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


async def _drop_ended(queue_id: str, before: datetime, connection: AsyncConnection) -> int:
    values = (queue_id, before, BATCH_SIZE)
    return (await connection.exec_driver_sql(SQL["drop_tickets"], values)).rowcount


async def _drop_older(moment: Any, life: timedelta, connection: AsyncConnection) -> int:
    key = moment.table.primary_key
    is_old = moment < func.now() - life
    batch = select(*key).where(is_old).limit(BATCH_SIZE)
    statement = delete(moment.table).where(tuple_(*key).in_(batch), is_old)
    return (await connection.execute(statement)).rowcount
