"""Loads a queue from history into Valkey, a page at a time, so that no step grows with the line."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from waiting_room.capacity.restoration import Restoration
from waiting_room.history.reader import FOLLOW_INDEXES, STATUSES
from waiting_room.history.sql import SQL
from waiting_room.model.ticket import Ticket, token_digest
from waiting_room.queues.registry import version_of
from waiting_room.queues.tables import QueueRow
from waiting_room.stores.postgres.database import Database

READ_SIZE = 5000
LOAD_SIZE = 250
IDEMPOTENCY_MICROSECONDS = 11 * 60 * 10**6


class Rebuild:
    def __init__(self, database: Database, restoration: Restoration, queue: QueueRow) -> None:
        self._database = database
        self._restoration = restoration
        self._queue = queue

    async def run(self) -> None:
        queue, restoration = self._queue, self._restoration
        await restoration.wipe(version_of(queue), queue.levers, queue.totals, queue.relayed_seq)
        for status in ("admitted", "waiting"):
            async for rows in self._pages("live_tickets", status, 0):
                tickets = list(map(_ticket_of, rows))
                for start in range(0, len(tickets), LOAD_SIZE):
                    await restoration.load(tickets[start : start + LOAD_SIZE], {})

        # Sequence numbers follow Valkey's clock.
        recent = queue.relayed_seq - IDEMPOTENCY_MICROSECONDS
        for status in STATUSES:
            async for rows in self._pages("replays", status, recent):
                idempotency_keys = [(name, ticket_id) for _, name, ticket_id in rows if name]
                await restoration.renew()
                for start in range(0, len(idempotency_keys), LOAD_SIZE):
                    await restoration.load([], dict(idempotency_keys[start : start + LOAD_SIZE]))

    async def _pages(self, query: str, status: str, after_seq: int) -> AsyncIterator[Sequence[Any]]:
        while True:
            values = (self._queue.tenant_id, self._queue.id, status, after_seq, READ_SIZE)
            async with self._database.transaction() as connection:
                await connection.execute(FOLLOW_INDEXES)
                rows = (await connection.exec_driver_sql(SQL[query], values)).all()
            if rows:
                yield rows
            if len(rows) < READ_SIZE:
                return
            after_seq = rows[-1][0]


def _ticket_of(row: Sequence[Any]) -> Ticket:
    ticket = Ticket(*row[1:])
    if not ticket.devices:
        return ticket
    return ticket._replace(
        devices=[[*rest, token_digest(token)] for *rest, token in ticket.devices]
    )
