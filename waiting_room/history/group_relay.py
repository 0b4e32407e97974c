"""Relays a few records of each of many queues in one transaction.

A transaction costs far more than a record, and thin traffic would pay that for each visitor.
The locks, the checks and the statements are those of `relay.py`. But a group waits for nobody: a
queue that cannot be written at once is left out, and the others go on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import structlog
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.capacity.inspection import Inspection, Records
from waiting_room.history.relay import HISTORY_LOCKS, Batch, Progress, Relay, Written
from waiting_room.history.sql import SQL
from waiting_room.stores.postgres.database import Database

log = structlog.get_logger(__name__)

Result = TypeVar("Result")

FEW_RECORDS = 20
"""A queue with more pays for a transaction of its own."""
CALLS_AT_ONCE = 16


@dataclass
class Remainder:
    """The queues of a group that still have records, or may have."""

    again: set[str] = field(default_factory=set)
    """For a later group."""
    alone: set[str] = field(default_factory=set)
    """For `Relay.relay`, which waits for locks and says what is wrong."""


class _Refused(Exception):
    """Postgres refused a statement."""


class _RowsInUse(Exception):
    def __init__(self, queue_ids: set[str]) -> None:
        self.queue_ids = queue_ids


@dataclass
class GroupRelay:
    database: Database
    inspection: Inspection
    relay: Relay

    async def relay_group(self, queue_ids: Sequence[str]) -> Remainder:
        """Raises `Unavailable` if Postgres takes no transaction."""
        rest, group = Remainder(), {}
        peek = partial(self.inspection.peek, limit=FEW_RECORDS + 1)
        for queue_id, records in (await _for_each(queue_ids, peek, rest)).items():
            if records and sum(len(each) for _, each in records.entries) > FEW_RECORDS:
                rest.alone.add(queue_id)
            elif records:
                group[queue_id] = records
        written = await self._commit(group, rest)

        async def finish(queue_id: str) -> None:
            if await self.relay.finish(queue_id, group[queue_id], written[queue_id]):
                rest.again.add(queue_id)

        await _for_each(written, finish, rest)
        return rest

    async def _commit(self, group: dict[str, Records], rest: Remainder) -> dict[str, Written]:
        while group:
            batches: list[Batch] = []
            try:
                async with self.database.transaction() as connection:
                    batches = await _lock(connection, group, rest)
                    written = await self._write(connection, batches)
                return {each.queue_id: done for each, done in zip(batches, written, strict=True)}
            except _RowsInUse as refusal:
                rest.alone |= refusal.queue_ids
                group = {name: each for name, each in group.items() if name not in rest.alone}
            except Exception:
                if not batches:
                    raise
                # Alone, the queue that is at fault fails again, and is logged by name.
                log.info("relay_group_split", queues=len(batches))
                rest.alone.update(batch.queue_id for batch in batches)
                break
        return {}

    async def _write(self, connection: AsyncConnection, batches: list[Batch]) -> list[Written]:
        async def claim(queue_ids: list[str]) -> None:
            claimed = await connection.exec_driver_sql(SQL["claim_group"], (tuple(queue_ids),))
            if in_use := set(queue_ids).difference(claimed.scalars()):
                raise _RowsInUse(in_use)

        try:
            return await self.relay.write(connection, batches, claim)
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            # The group's short patience running out is no outage, and must not be logged as one.
            raise _Refused from error


async def _lock(
    connection: AsyncConnection, group: dict[str, Records], rest: Remainder
) -> list[Batch]:
    run = connection.exec_driver_sql
    await run(SQL["plan_relay"])
    locked = list((await run(SQL["lock_group"], (tuple(group), HISTORY_LOCKS))).scalars())
    # A statement of its own, so that it sees what the locks' last holders committed.
    rows = await run(SQL["read_group"], (tuple(locked),))
    queues = {row.id: Progress._make(row[1:]) for row in rows}
    # Most often another instance is writing these, and the next look finds nothing.
    rest.again |= group.keys() - locked
    batches = []
    for queue_id in locked:
        if (queue := queues.get(queue_id)) and queue.can_take(group[queue_id]):
            batches.append(Batch(queue_id, queue, group[queue_id].entries))
        else:
            rest.alone.add(queue_id)
    return batches


async def _for_each(
    queue_ids: Iterable[str], call: Callable[[str], Awaitable[Result]], rest: Remainder
) -> dict[str, Result]:
    """A queue for which the call fails goes on alone."""
    results, waiting = {}, iter(queue_ids)

    async def work() -> None:
        for queue_id in waiting:
            try:
                results[queue_id] = await call(queue_id)
            except Exception:
                rest.alone.add(queue_id)

    await asyncio.gather(*(work() for _ in range(CALLS_AT_ONCE)))
    return results
