"""A queue's history, from Postgres. It follows the live line by a fraction of a second."""

from waiting_room.history.reader import STATUSES, event_of, past_ticket_of
from waiting_room.model.event import Event
from waiting_room.model.ticket import TicketStatus
from waiting_room.model.ticket_replies import PastTicket
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.paging import Page, PageQuery
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("History")


class TicketsQuery(PageQuery):
    subject: str | None = None
    status: TicketStatus | None = None


class EventsQuery(PageQuery):
    ticket_id: str | None = None


@routes.add("GET", "/queues/{queueId}/tickets", by=SUPPORT, replies={200: Page[PastTicket]})
async def list_tickets(call: Call, query: TicketsQuery) -> Reply:
    """Lists a queue's tickets in order of joining."""
    await call.services.queues.row(call.tenant_id, call.queue_id)
    found = await call.services.history.tickets(
        call.tenant_id,
        call.queue_id,
        after_seq=query.after,
        limit=query.fetch,
        statuses=[query.status] if query.status else STATUSES,
        subject=query.subject,
    )
    rows, cursor = query.split(found, lambda row: row.seq)
    return json_reply(Page[PastTicket](data=list(map(past_ticket_of, rows)), next_cursor=cursor))


@routes.add("GET", "/queues/{queueId}/events", by=SUPPORT, replies={200: Page[Event]})
async def list_events(call: Call, query: EventsQuery) -> Reply:
    """Lists a queue's events, oldest first."""
    await call.services.queues.row(call.tenant_id, call.queue_id)
    found = await call.services.history.events(
        call.tenant_id,
        call.queue_id,
        after_seq=query.after,
        limit=query.fetch,
        ticket_id=query.ticket_id,
    )
    rows, cursor = query.split(found, lambda pair: pair[0].seq)
    return json_reply(Page[Event](data=[event_of(*pair) for pair in rows], next_cursor=cursor))
