"""Every queue of a tenant with its live figures, as a control room shows them."""

import asyncio
from collections.abc import Sequence

from waiting_room.api.queues import Queue, Stats, queue_of
from waiting_room.capacity.scripts import Restoring
from waiting_room.errors import NotFound, Unavailable
from waiting_room.model import Output
from waiting_room.model.queue import QueueView
from waiting_room.store.database import DatabaseUnavailable
from waiting_room.store.overview import newest_queues
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.paging import Page, PageQuery
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes()

AT_ONCE = 50


class QueueAtAGlance(Output):
    queue: Queue
    stats: Stats


class Overview(Page[QueueAtAGlance]):
    partial: bool
    """Queues may be missing or out of order: Postgres is down, or one is being restored."""


async def _describe(call: Call, queue_ids: Sequence[str]) -> list[QueueView | None]:
    """Leaves out what is not the tenant's. None stands for a queue that cannot be read just now."""
    describe = call.services.queues.control.describe
    views: list[QueueView | None] = []
    for start in range(0, len(queue_ids), AT_ONCE):
        reads = (describe(call.tenant_id, each) for each in queue_ids[start : start + AT_ONCE])
        for found in await asyncio.gather(*reads, return_exceptions=True):
            if isinstance(found, QueueView):
                views.append(found)
            elif isinstance(found, Restoring | DatabaseUnavailable):
                views.append(None)
            elif not isinstance(found, NotFound):
                raise found
    return views


def _at_a_glance(view: QueueView) -> QueueAtAGlance:
    live = view.snapshot
    stats = Stats(
        waiting=live.waiting, active=live.active, capacity=live.capacity, totals=view.totals
    )
    return QueueAtAGlance.model_construct(queue=queue_of(view), stats=stats)


@routes.add("GET", "/overview", by=SUPPORT, replies={200: Overview})
async def read_overview(call: Call, query: PageQuery) -> Reply:
    """Lists queues with their live counts, newest first.

    While Postgres is down, the first page holds the busiest queues, and no other page follows.
    """
    services = call.services
    try:
        found = await newest_queues(
            services.database, call.tenant_id, before_number=query.after, limit=query.fetch
        )
    except Unavailable:
        if query.after:
            raise
        every = await _describe(call, sorted(await services.queues.control.enlisted()))
        views = sorted(
            filter(None, every), key=lambda view: -view.snapshot.waiting - view.snapshot.active
        )[: query.limit]
        cursor, partial = None, True
    else:
        rows, cursor = query.split(found, lambda row: row[0])
        every = await _describe(call, [queue_id for _, queue_id in rows])
        views, partial = list(filter(None, every)), None in every
    data = list(map(_at_a_glance, views))
    return json_reply(Overview(data=data, next_cursor=cursor, partial=partial))
