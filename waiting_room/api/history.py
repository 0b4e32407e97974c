"""Tickets and events from history, which follows the live line by a fraction of a second."""

from waiting_room.history.reader import STATUSES, event_of, past_ticket_of
from waiting_room.history.subjects import newest_tickets
from waiting_room.model.event import Event
from waiting_room.model.fields import Subject
from waiting_room.model.ticket import TicketStatus
from waiting_room.model.ticket_replies import PastTicket
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.paging import Page, PageQuery
from waiting_room.web.replies import Reply
from waiting_room.web.routes import Routes

routes = Routes("History")


class TicketsQuery(PageQuery):
    subject: str | None = None
    status: TicketStatus | None = None


class SubjectQuery(PageQuery):
    subject: Subject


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
    return query.reply(found, lambda row: row.seq, past_ticket_of)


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
    return query.reply(found, lambda pair: pair[0].seq, lambda pair: event_of(*pair))


@routes.add("GET", "/tickets", by=SUPPORT, replies={200: Page[PastTicket]})
async def find_tickets(call: Call, query: SubjectQuery) -> Reply:
    """Lists one subject's tickets in all queues, newest first, from history."""
    database = call.services.database
    found = await newest_tickets(
        database, call.tenant_id, query.subject, before_seq=query.after, limit=query.fetch
    )
    return query.reply(found, lambda row: row.seq, past_ticket_of)
