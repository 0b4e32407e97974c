"""CORS, by the `allowedOrigins` of the queue that a request is about."""

from contextlib import suppress
from urllib.parse import parse_qsl

from waiting_room.errors import Problem
from waiting_room.model.ids import QUEUE_ID, queue_id_of
from waiting_room.web.call import Call
from waiting_room.web.replies import Reply

PREFLIGHT_HEADERS = (
    ("access-control-allow-methods", "GET, POST, PUT, DELETE"),
    ("access-control-allow-headers", "Authorization, Content-Type, Idempotency-Key"),
    ("access-control-max-age", "600"),
)


def _queue_id(call: Call) -> str:
    if "ticketId" in call.params:
        return queue_id_of(call.ticket_id)
    pins = dict(parse_qsl(call.query.decode("latin-1")))
    return call.params.get("queueId") or pins.get("queueId") or pins.get("queue_id", "")


async def allow_origin(call: Call, reply: Reply) -> bool:
    """Adds the headers if the request's origin is allowed, and says whether it is."""
    origin, queue_id = call.header("origin"), _queue_id(call)
    if origin is None or not QUEUE_ID.fullmatch(queue_id):
        return False
    queues = call.services.queues
    # A browser must be able to read a 503 too, and without a second wait for the store.
    view = queues.last_known_view(queue_id)
    if reply.status != 503:
        with suppress(Problem):
            is_known = view is not None and origin in view.settings.allowed_origins
            view = await queues.view(queue_id, max_age_seconds=1 if is_known else 0.1)
    if view is None or origin not in view.settings.allowed_origins:
        return False
    reply.headers += [
        ("access-control-allow-origin", origin),
        ("access-control-expose-headers", "Retry-After"),
        ("vary", "Origin"),
    ]
    return True


async def preflight(call: Call) -> Reply:
    reply = Reply(204)
    if await allow_origin(call, reply):
        reply.headers += PREFLIGHT_HEADERS
    return reply
