"""Keeps the list of tickets quick between two of Postgres's vacuums.

A ticket that changes status leaves a dead entry in `tickets_in_order`, at the head of its old
status. The first reader to pass such entries visits each one's row, and marks it for the rest to
skip. In `bench.console`, the list that came after 150,000 admissions took 450 ms for that. So the
relay reads each head now and then, while the rows are still in memory.
"""

from collections.abc import Mapping

from sqlmodel import select

from waiting_room.history.reader import FOLLOW_INDEXES, in_order
from waiting_room.history.tables import TicketRow
from waiting_room.model.ticket import LIVE_STATUSES
from waiting_room.stores.postgres.database import Database

EVERY_EVENTS = 10_000


def is_due(totals_before: Mapping[str, int], totals: Mapping[str, int]) -> bool:
    return sum(totals_before.values()) // EVERY_EVENTS != sum(totals.values()) // EVERY_EVENTS


async def mark(database: Database, queue_id: str) -> None:
    first = select(TicketRow.seq).limit(1)
    async with database.transaction() as connection:
        await connection.execute(FOLLOW_INDEXES)
        for status in LIVE_STATUSES:
            await connection.execute(in_order(first, queue_id, status, 0))
