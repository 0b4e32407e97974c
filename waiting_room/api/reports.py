"""A queue over time: a series for charts, the report, and the export. All come from Postgres."""

from collections.abc import AsyncIterator

from pydantic import Field
from starlette.responses import Response, StreamingResponse

from waiting_room.history import reports
from waiting_room.history.export import tickets_csv
from waiting_room.history.reports import MAX_SERIES_SECONDS, Report, Series
from waiting_room.model import Query
from waiting_room.model.fields import Time
from waiting_room.model.times import format_ms, to_ms
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.openapi import Returns
from waiting_room.web.replies import NO_STORE, Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("History")


class SeriesQuery(Query):
    seconds: int = Field(3600, ge=10, le=MAX_SERIES_SECONDS)
    """How far back the series goes."""
    until: Time | None = None
    """By default, now."""


class CsvDownload(Reply):
    """If its source fails, the connection breaks, so half a file is never taken for the whole."""

    __slots__ = ("_parts",)

    def __init__(self, name: str, parts: AsyncIterator[str]) -> None:
        disposition = ("content-disposition", f'attachment; filename="{name}"')
        super().__init__(200, headers=(NO_STORE, disposition))
        self._parts = parts

    def as_response(self) -> Response:
        return StreamingResponse(self._parts, headers=dict(self.headers), media_type="text/csv")


@routes.add("GET", "/queues/{queueId}/series", by=SUPPORT, replies={200: Series})
async def read_series(call: Call, query: SeriesQuery) -> Reply:
    """The line, the sessions and the waits over time, in about 240 equal steps at most."""
    view = await call.services.queues.control.describe(call.tenant_id, call.queue_id)
    now_ms = view.snapshot.now_ms
    until_ms = to_ms(query.until) if query.until else now_ms
    database = call.services.database
    series = await reports.read_series(database, call.queue_id, query.seconds, until_ms)
    last = series["points"][-1]
    if last["at"] == format_ms(now_ms - now_ms % (series["stepSeconds"] * 1000)):
        # The step under way shows a change at once, even one that history has yet to learn of.
        last["capacity"] = view.snapshot.capacity
    return json_reply(series | {"lagSeconds": view.lag_ms // 1000})


@routes.add("GET", "/queues/{queueId}/report", by=SUPPORT, replies={200: Report})
async def read_report(call: Call) -> Reply:
    """Sums up the queue's whole life. Erasing tickets does not change it."""
    await call.services.queues.row(call.tenant_id, call.queue_id)
    return json_reply(await reports.read_report(call.services.database, call.queue_id))


@routes.add(
    "GET",
    "/queues/{queueId}/tickets.csv",
    by=SUPPORT,
    replies={200: Returns(media_type="text/csv")},
)
async def export_tickets(call: Call) -> Reply:
    """Every ticket as CSV. Text that a spreadsheet would run or convert gets an apostrophe."""
    await call.services.queues.row(call.tenant_id, call.queue_id)
    lines = tickets_csv(call.services.database, call.tenant_id, call.queue_id)
    return CsvDownload(f"tickets-{call.queue_id}.csv", lines)
