"""`/access` for reverse proxies. It runs the middleware's own rules, so the two cannot differ."""

from urllib.parse import parse_qs, quote

from waiting_room.api.access import live_session, session_claims
from waiting_room.api.codes import session_for_code
from waiting_room.errors import InvalidCredentials, SessionEnded, Unavailable
from waiting_room.middleware import answers, rules
from waiting_room.middleware.visit import Visit, picked_headers
from waiting_room.model.times import format_ms
from waiting_room.services import Services
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.openapi import Returns, parameter
from waiting_room.web.replies import NO_STORE, ProblemBody, Reply
from waiting_room.web.routes import ANY_METHOD, Routes

routes = Routes("Access")

_HEADERS = frozenset(
    [b"x-session-token", b"cookie", b"accept"]
    + [b"x-forwarded-" + part for part in (b"method", b"proto", b"host", b"uri")]
)
_REASON = {"X-Waiting-Room-Reason": "The cause, as in a problem's `code`."}
_REPLIES = {
    200: Returns(
        description="Let the request through.",
        headers={
            "X-Waiting-Room-Ticket": "The ticket's id.",
            "X-Waiting-Room-Queue": "The queue's id.",
            "X-Waiting-Room-Subject": "Percent-encoded. Empty if there is none.",
            "X-Waiting-Room-Expires": "The session's end.",
        },
    ),
    302: Returns(
        description="Pass this on to the browser, with any `Set-Cookie`.",
        headers={"Location": "The waiting page, or a step on the way back."},
    ),
    401: Returns(ProblemBody, "There is no live session.", "text/plain", _REASON),
    503: Returns(ProblemBody, "The service cannot say now.", "text/plain", _REASON),
}
_PARAMETERS = [
    parameter("header", "X-Session-Token", "Without it, the `Cookie` header is read."),
    *(
        parameter("header", f"X-Forwarded-{part}", "Of the visitor's request.")
        for part in ("Method", "Proto", "Host", "Uri")
    ),
    parameter("query", "redirect", "Send browsers to the waiting page.", {"type": "boolean"}),
    parameter("query", "subject", "Refuses any other subject. Ignored after a subpath."),
]


@routes.add(
    ANY_METHOD,
    "/gate/{queueId}/{path:subpath}",
    by=ANYONE,
    replies=_REPLIES,
    parameters=[parameter("path", "path", "Any path, slashes included."), *_PARAMETERS],
    operation_id="gateSubpath",
)
@routes.add(ANY_METHOD, "/gate/{queueId}", by=ANYONE, replies=_REPLIES, parameters=_PARAMETERS)
async def gate(call: Call) -> Reply:
    """Tells a reverse proxy whether to let a request through: 200, 401 or 503.

    With `?redirect=true`, a browser is sent to the waiting page and brought back from it.
    """
    options = parse_qs(call.query.decode("latin-1"), keep_blank_values=True)
    visit = _visit(call)
    if options.get("redirect") != ["true"]:
        if rules.is_on_the_way_back(visit, call.queue_id):
            # The proxy could pass on no cookie, so the code is kept for its second call.
            return _reply(rules.problem(401, "redirect_required", call.queue_id))
        visit = visit._replace(accept="")
    # After a subpath, the query is the visitor's own, and its `subject` is no pin.
    subject = None if "path" in call.params else options.get("subject", [None])[0]

    site_rules = rules.Rules(call.services.settings.base_url)
    question = site_rules.question(visit, call.queue_id, subject)
    outcome = site_rules.outcome(visit, call.queue_id, await _answer(call.services, question))
    assert outcome is not None, "the gate never fails open"
    if not isinstance(outcome, rules.Reply):
        return _admission(outcome)
    if outcome.status in (403, 404):
        # Proxies differ on every refusal but 401.
        outcome = rules.problem(401, outcome.headers["x-waiting-room-reason"], call.queue_id)
    return _reply(outcome)


def _visit(call: Call) -> Visit:
    headers = picked_headers(call.raw_headers, _HEADERS)
    host, target = _first(headers, b"x-forwarded-host"), headers.get(b"x-forwarded-uri", "/")
    path, _, query = (target if host and target.startswith("/") else "").partition("?")
    scheme = "https" if _first(headers, b"x-forwarded-proto").lower() == "https" else "http"
    return Visit(
        headers.get(b"x-forwarded-method", call.method),
        f"{scheme}://{host}" if host else "",
        path,
        query,
        headers.get(b"x-session-token", ""),
        headers.get(b"cookie", ""),
        headers.get(b"accept", ""),
    )


def _first(headers: dict[bytes, str], name: bytes) -> str:
    """Each proxy of a chain may add a value. The first is what the visitor asked for."""
    return headers.get(name, "").replace(";", ",").partition(",")[0].strip()


async def _answer(
    services: Services, question: answers.Question | answers.Refused
) -> answers.Answer:
    try:
        match question:
            case answers.ExchangeCode(code, queue_id):
                session = await session_for_code(services, code, queue_id)
                return answers.Exchanged(session.session_token)
            case answers.CheckToken(token, queue_id, subject):
                claims = session_claims(services, token.encode(), queue_id, subject)
                expires_at_ms, _ = await live_session(services, claims)
                return answers.Admitted(
                    answers.Session(
                        ticketId=claims.ticket_id,
                        queueId=queue_id,
                        tenantId=claims.tenant_id,
                        subject=claims.subject,
                        sessionExpiresAt=format_ms(expires_at_ms),
                    )
                )
    except (InvalidCredentials, SessionEnded) as error:
        return answers.Refused(error.code)
    except Unavailable:
        return answers.OUTAGE
    assert isinstance(question, answers.Refused)
    return question


def _admission(session: answers.Session) -> Reply:
    # All four, even if empty: for a missing one, Caddy 2.6 sends the site its placeholder's text.
    identity = (
        ("x-waiting-room-ticket", session["ticketId"]),
        ("x-waiting-room-queue", session["queueId"]),
        ("x-waiting-room-subject", quote(session["subject"] or "", safe="@")),
        ("x-waiting-room-expires", session["sessionExpiresAt"]),
    )
    return Reply(200, b"", (*identity, NO_STORE))


def _reply(reply: rules.Reply) -> Reply:
    return Reply(reply.status, reply.body, list(reply.headers.items()))
