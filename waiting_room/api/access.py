"""The protected site's check of a session token."""

from contextlib import suppress
from functools import lru_cache

import orjson

from waiting_room.capacity.engine import Session, SessionInDoubt, session_ended
from waiting_room.errors import InvalidCredentials, NotFound, Problem, SessionEnded
from waiting_room.model import Output, Query
from waiting_room.model.fields import Time
from waiting_room.model.ids import member_of, queue_id_of
from waiting_room.model.ticket import Absent
from waiting_room.model.times import format_ms
from waiting_room.services import Services
from waiting_room.tokens import SessionClaims
from waiting_room.web.call import Call
from waiting_room.web.credentials import SESSION, bearer
from waiting_room.web.openapi import Returns, problem
from waiting_room.web.replies import Reply, no_content
from waiting_room.web.routes import Routes

routes = Routes("Access")

_BAD_SESSION = problem("`invalid_credentials`, `wrong_queue` or `wrong_subject`.")


class Pins(Query):
    queue_id: str | None = None
    """Refuses a session of any other queue. A check needs it, and a release does not."""
    subject: str | None = None
    """Refuses a session of any other subject, or of none."""


class Access(Output):
    ticket_id: str
    queue_id: str
    tenant_id: str
    subject: str | None
    session_expires_at: Time


def session_claims(
    services: Services, token: bytes, queue_id: str | None, subject: str | None
) -> SessionClaims:
    """Everything that can be decided without the store."""
    claims = services.tokens.verify(token)
    if not isinstance(claims, SessionClaims):
        raise InvalidCredentials("This is not a session token.")
    if queue_id is not None and queue_id != queue_id_of(claims.ticket_id):
        raise InvalidCredentials("The session belongs to another queue.", code="wrong_queue")
    if subject is not None and subject != claims.subject:
        raise InvalidCredentials("The session belongs to another subject.", code="wrong_subject")
    return claims


def claims_to_check(services: Services, authorization: bytes | None, pins: Pins) -> SessionClaims:
    if pins.queue_id is None and services.settings.require_access_pin:
        raise InvalidCredentials("Name the queue that protects this site: GET /access?queueId=…")
    return session_claims(services, bearer(authorization), pins.queue_id, pins.subject)


def session_problem(error: Problem) -> Problem:
    # A genuine token whose queue has been deleted is a session that was real and is over.
    return session_ended() if isinstance(error, NotFound) else error


async def live_session(services: Services, claims: SessionClaims) -> Session:
    """Claims the session and keeps it from idling. Raises SessionEnded or Unavailable."""
    if claims.is_expired:
        raise session_ended()
    ticket_id = claims.ticket_id
    session = (claims.tenant_id, queue_id_of(ticket_id), member_of(ticket_id))
    try:
        with suppress(SessionInDoubt):
            return await services.engine.sessions.ask(*session)
        # History knows a session that ended. One that was lost gets its place back.
        ticket_state = await services.tickets.watch(claims.of_ticket())
        if not ticket_state.ticket.is_live:
            raise session_ended()
        return await services.engine.sessions.ask(*session)
    except Problem as error:
        raise session_problem(error) from None


def access_body_start(claims: SessionClaims) -> bytes:
    """The reply up to the session's end, which is the only part that can change."""
    known = {
        "ticketId": claims.ticket_id,
        "queueId": queue_id_of(claims.ticket_id),
        "tenantId": claims.tenant_id,
        "subject": claims.subject,
    }
    return orjson.dumps(known)[:-1] + b',"sessionExpiresAt":"'


def access_body(start: bytes, expires_at_ms: int) -> bytes:
    return b'%b%b"}' % (start, format_ms(expires_at_ms).encode())


@lru_cache
def access_headers(max_age_seconds: int) -> tuple[tuple[str, str], ...]:
    return (
        ("content-type", "application/json"),
        ("cache-control", f"private, max-age={max_age_seconds}"),
        ("vary", "Authorization"),
    )


@routes.add(
    "GET",
    "/access",
    by=SESSION,
    replies={
        200: Returns(Access, headers={"Cache-Control": "`private, max-age=N`."}),
        401: _BAD_SESSION,
        410: problem("`session_ended`: the session was real, and is over."),
    },
    cors=True,
)
async def check_access(call: Call, query: Pins) -> Reply:
    """Says whether the session is alive. The reply may be kept for its `max-age`."""
    claims = claims_to_check(call.services, call.headers.get(b"authorization"), query)
    expires_at_ms, max_age_seconds = await live_session(call.services, claims)
    body = access_body(access_body_start(claims), expires_at_ms)
    return Reply(200, body, access_headers(max_age_seconds))


@routes.add("DELETE", "/access", by=SESSION, replies={204: None, 401: _BAD_SESSION}, cors=True)
async def release_access(call: Call, query: Pins) -> Reply:
    """Ends the session as `completed`, and gives its slot to the next in line."""
    token = bearer(call.headers.get(b"authorization"))
    claims = session_claims(call.services, token, query.queue_id, query.subject)
    engine = call.services.engine
    with suppress(NotFound, SessionEnded):
        found = await engine.complete(claims.tenant_id, claims.ticket_id)
        if isinstance(found, Absent) or found.ticket.is_live:
            # It ended long ago, or it was lost and must come back before it can end.
            await live_session(call.services, claims)
            await engine.complete(claims.tenant_id, claims.ticket_id)
    return no_content()
