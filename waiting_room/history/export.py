"""A queue's tickets as CSV, whose cells stay text in a spreadsheet."""

import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import BigInteger, Text, cast, func, select, union_all
from sqlmodel import col

from waiting_room.history.reader import FOLLOW_INDEXES, STATUSES, in_order
from waiting_room.history.spreadsheet import as_text
from waiting_room.history.tables import TicketRow
from waiting_room.model.ticket import PRIORITY_RANGE, TOP_PRIORITY
from waiting_room.stores.postgres.database import Database

PAGE_SIZE = 1000
"""Formatting one page is the longest that an export holds up a worker's other requests."""
BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel does not take the file for UTF-8."""
# LibreOffice by default splits at semicolons and tabs too, which the csv module does not quote.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def _time(moment: Any) -> Any:
    return func.to_char(func.timezone("UTC", moment), 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')


def _whole_seconds(start: Any, end: Any) -> Any:
    """Null without an end, and never below zero."""
    end_ms = func.to_ms(end, type_=BigInteger)
    return (end_ms - func.to_ms(func.least(start, end), type_=BigInteger)) // 1000


_OUR_COLUMNS = {
    "id": TicketRow.id,
    "status": TicketRow.status,
    "priority": TOP_PRIORITY - col(TicketRow.place) // PRIORITY_RANGE,
    "joinedAt": _time(TicketRow.joined_at),
    "admittedAt": _time(TicketRow.admitted_at),
    "endedAt": _time(TicketRow.ended_at),
    "waitSeconds": _whole_seconds(TicketRow.joined_at, TicketRow.admitted_at),
}
_USERS_COLUMNS = {
    "reason": TicketRow.reason,
    "subject": TicketRow.subject,
    "label": TicketRow.label,
    "metadata": cast(TicketRow.metadata_, Text),
}


def cell_of(text: str | None) -> str:
    if not text:
        return ""
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _line(row: Sequence[Any]) -> str:
    users = 1 + len(_OUR_COLUMNS)
    ours = ["" if value is None else str(value) for value in row[1:users]]
    return ",".join([*ours, *map(cell_of, row[users:])]) + "\r\n"


async def _page(database: Database, tenant_id: str, queue_id: str, after_seq: int) -> Sequence[Any]:
    # Each status is in order in the index. Only the rows that make the page are read in full.
    seqs = select(col(TicketRow.seq)).limit(PAGE_SIZE)
    runs = union_all(*(in_order(seqs, queue_id, each, after_seq) for each in STATUSES)).subquery()
    page = select(runs.c.seq).order_by(runs.c.seq).limit(PAGE_SIZE).subquery()
    last_seq = select(func.max(page.c.seq)).scalar_subquery()
    columns: list[Any] = [TicketRow.seq, *_OUR_COLUMNS.values(), *_USERS_COLUMNS.values()]
    query = (
        select(*columns)
        .where(col(TicketRow.tenant_id) == tenant_id, col(TicketRow.queue_id) == queue_id)
        .where(col(TicketRow.status).in_(STATUSES))
        .where(col(TicketRow.seq) > after_seq, col(TicketRow.seq) <= last_seq)
        .order_by(col(TicketRow.seq))
    )
    async with database.transaction() as connection:
        await connection.execute(FOLLOW_INDEXES)
        return (await connection.execute(query)).all()


async def tickets_csv(database: Database, tenant_id: str, queue_id: str) -> AsyncIterator[str]:
    """In order of joining. It holds no connection between pages, so a slow reader costs nothing."""
    yield BYTE_ORDER_MARK + ",".join([*_OUR_COLUMNS, *_USERS_COLUMNS]) + "\r\n"
    after_seq = 0
    while rows := await _page(database, tenant_id, queue_id, after_seq):
        after_seq = rows[-1][0]
        yield "".join(map(_line, rows))
