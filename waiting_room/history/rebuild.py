"""Loads a queue from history into Valkey, a page at a time, so that no step grows with the line."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import Select, literal_column, select

from waiting_room.capacity.codec import PackedDevice, unpack_ticket
from waiting_room.capacity.restoration import Restoration
from waiting_room.history.reader import FOLLOW_INDEXES, STATUSES, in_order
from waiting_room.history.tables import TICKETS
from waiting_room.history.ticket_columns import select_packed
from waiting_room.model.ticket import Ticket, token_digest
from waiting_room.stores.postgres.database import Database

READ_SIZE = 5000
LOAD_SIZE = 250
IDEMPOTENCY_MICROSECONDS = 11 * 60 * 10**6
DEVICES = """(
    SELECT array_agg(ARRAY[installation_id, platform, token]::text[] ORDER BY registered_at)
    FROM devices WHERE ticket_id = tickets.id
)"""


async def load_tickets(
    database: Database, restoration: Restoration, queue_id: str, relayed_seq: int
) -> None:
    """The live tickets, then the idempotency keys of recent joins."""

    async def pages(query: Select[Any], status: str, seq: int) -> AsyncIterator[Sequence[Any]]:
        query = query.add_columns(TICKETS.c.seq).limit(READ_SIZE)
        while True:
            async with database.transaction() as connection:
                await connection.execute(FOLLOW_INDEXES)
                rows = (await connection.execute(in_order(query, queue_id, status, seq))).all()
            for start in range(0, len(rows), LOAD_SIZE):
                yield rows[start : start + LOAD_SIZE]
            if len(rows) < READ_SIZE:
                return
            seq = rows[-1].seq

    for status in ("admitted", "waiting"):
        async for rows in pages(select_packed(literal_column(DEVICES)), status, 0):
            await restoration.load(list(map(_ticket_of, rows)), {})

    # Sequence numbers follow the clock.
    recent = relayed_seq - IDEMPOTENCY_MICROSECONDS
    for status in STATUSES:
        async for rows in pages(select(TICKETS.c.replay, TICKETS.c.id), status, recent):
            await restoration.load([], {row.replay: row.id for row in rows if row.replay})


def _ticket_of(row: Sequence[Any]) -> Ticket:
    ticket = unpack_ticket(row[0], row[1:])
    stored = ticket.devices or ()
    devices = [PackedDevice(name, kind, token_digest(token)) for name, kind, token in stored]
    return ticket._replace(devices=devices) if devices else ticket
