"""Finding a person's tickets without knowing their queue."""

from waiting_room.history.reader import past_ticket_of
from waiting_room.history.subjects import newest_tickets
from waiting_room.model.fields import Subject
from waiting_room.model.ticket_replies import PastTicket
from waiting_room.web.call import Call
from waiting_room.web.credentials import SUPPORT
from waiting_room.web.paging import Page, PageQuery
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("History")


class SubjectQuery(PageQuery):
    subject: Subject


@routes.add("GET", "/tickets", by=SUPPORT, replies={200: Page[PastTicket]})
async def find_tickets(call: Call, query: SubjectQuery) -> Reply:
    """Lists one subject's tickets in all queues, newest first, from history."""
    database = call.services.database
    found = await newest_tickets(
        database, call.tenant_id, query.subject, before_seq=query.after, limit=query.fetch
    )
    rows, cursor = query.split(found, lambda row: row.seq)
    return json_reply(Page[PastTicket](data=list(map(past_ticket_of, rows)), next_cursor=cursor))
