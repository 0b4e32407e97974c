"""Every queue of a tenant with its live figures, as a control room shows them."""

from waiting_room.api.queues import Queue, Stats, queue_of, stats_of
from waiting_room.errors import Unavailable
from waiting_room.model import Output
from waiting_room.model.queue import QueueView
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.paging import Page, PageQuery
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("Queues")


class QueueAtAGlance(Output):
    queue: Queue
    stats: Stats


class Overview(Page[QueueAtAGlance]):
    partial: bool
    """Queues may be missing or out of order: Postgres is down, or one is being restored."""


def _at_a_glance(view: QueueView) -> QueueAtAGlance:
    return QueueAtAGlance.model_construct(queue=queue_of(view), stats=stats_of(view))


@routes.add("GET", "/overview", by=SUPPORT, replies={200: Overview})
async def read_overview(call: Call, query: PageQuery) -> Reply:
    """Lists queues with their live counts, newest first.

    While Postgres is down, the first page holds the busiest queues, and no other page follows.
    """
    services, control = call.services, call.services.queues.control
    try:
        found = await services.queues.newest(
            call.tenant_id, before_number=query.after, limit=query.fetch
        )
    except Unavailable:
        if query.after:
            raise
        every = await control.describe_many(call.tenant_id, sorted(await control.registered()))
        views = sorted(
            filter(None, every), key=lambda view: -view.snapshot.waiting - view.snapshot.active
        )[: query.limit]
        cursor, partial = None, True
    else:
        rows, cursor = query.split(found, lambda row: row[0])
        every = await control.describe_many(call.tenant_id, [queue_id for _, queue_id in rows])
        views, partial = list(filter(None, every)), None in every
    data = list(map(_at_a_glance, views))
    return json_reply(Overview(data=data, next_cursor=cursor, partial=partial))
