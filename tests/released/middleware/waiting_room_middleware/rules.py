"""What to ask about a request and what to do with the answer, apart from any I/O.

The way back from the line takes two redirects:

    /checkout?wr_code=…    the code becomes a cookie
    /checkout?wr_check=1   did the browser keep it? If not, the waiting page would return the
                           visitor at once and for ever, so they get an explanation
    /checkout
"""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from waiting_room_middleware.answers import (
    NO_SESSION,
    OUTAGE,
    Admitted,
    Answer,
    CheckQueue,
    CheckToken,
    ExchangeCode,
    Exchanged,
    Question,
    Refused,
    Session,
    Unknown,
)
from waiting_room_middleware.visit import COOKIE_CHECK_PARAMETER, COOKIE_PREFIX, Visit

QUEUE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
CREDENTIAL = re.compile(r"[A-Za-z0-9._~+/=-]{1,4096}")
# Not the session's length: the backend can extend a session after the cookie is set.
COOKIE_SECONDS = 86_400
RETRY_SECONDS = 2

_DETAILS = {
    "session_ended": "Your turn has ended. Go back and reload the page to join the line again.",
    "wrong_subject": "This place in line belongs to another account. Sign in with that account.",
    "not_found": "There is no such queue.",
    "unavailable": "Your place in line cannot be checked right now. Try again in a moment.",
}
_DEFAULT_DETAIL = "There is a line for this. Go back and reload the page to join it."


class Reply(NamedTuple):
    """A response sent in place of the site's own."""

    status: int
    headers: dict[str, str]
    body: bytes = b""


@dataclass(frozen=True)
class Rules:
    public_url: str
    refusal_status: int = 401
    fail_open: bool = False

    def question(self, visit: Visit, queue_id: str, subject: str | None) -> Question | Refused:
        """`subject` is None without a pin, and empty when the site knows of no user."""
        if not QUEUE_ID.fullmatch(queue_id):
            return Refused("not_found")
        if (code := visit.code(queue_id)) is not None:
            return ExchangeCode(code, queue_id) if CREDENTIAL.fullmatch(code) else NO_SESSION
        token = visit.token(queue_id)
        if not CREDENTIAL.fullmatch(token):
            return CheckQueue(queue_id) if self.fail_open else NO_SESSION
        if subject == "":
            return Refused("wrong_subject")
        return CheckToken(token, queue_id, subject)

    def outcome(self, visit: Visit, queue_id: str, answer: Answer) -> Reply | Session | None:
        """A reply turns the request away. None lets it in unchecked, by failing open."""
        if isinstance(answer, Admitted) or (self.fail_open and answer is OUTAGE):
            if is_on_the_way_back(visit, queue_id):
                return _redirect(visit.clean_url())
            # A copy, so that a handler cannot change what is cached.
            return answer.session.copy() if isinstance(answer, Admitted) else None
        if isinstance(answer, Exchanged):
            return _cookie_reply(visit, queue_id, answer.token)
        if isinstance(answer, Unknown):
            return _explanation(visit, 503, "unavailable", queue_id)
        return self._refusal(visit, queue_id, answer.reason)

    def _refusal(self, visit: Visit, queue_id: str, reason: str) -> Reply:
        if reason == "not_found":
            return _explanation(visit, 404, reason, queue_id)
        if visit.code(queue_id) is not None:
            # The code is spent or late, but the cookie that it once gave may be good.
            if visit.token(queue_id):
                return _redirect(visit.clean_url())
        elif visit.checks_cookie:
            if reason == "wrong_subject":
                return _explanation(visit, 403, reason, queue_id)
            if reason != "session_ended":
                return self._to_waiting_page(visit, queue_id, reason, "&problem=cookies")
        elif not visit.wants_page or visit.method not in ("GET", "HEAD"):
            # A redirect would drop a form's fields, and return by GET to an address for POST.
            return _explanation(visit, self.refusal_status, reason, queue_id)
        return self._to_waiting_page(visit, queue_id, reason)

    def _to_waiting_page(self, visit: Visit, queue_id: str, reason: str, more: str = "") -> Reply:
        return_to = quote(visit.clean_url(), safe="")
        reply = _redirect(f"{self.public_url}/wait/{queue_id}?returnTo={return_to}{more}")
        reply.headers["x-waiting-room-reason"] = reason
        return reply


def is_on_the_way_back(visit: Visit, queue_id: str) -> bool:
    return visit.code(queue_id) is not None or visit.checks_cookie


def problem(status: int, reason: str, queue_id: str) -> Reply:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": reason,
        "detail": _DETAILS.get(reason, _DEFAULT_DETAIL),
        "queueId": queue_id,
    }
    headers = {
        "content-type": "application/problem+json",
        "cache-control": "no-store",
        "x-waiting-room-reason": reason,
    }
    if status == 401:
        headers["www-authenticate"] = "WaitingRoom"
    if status == 503:
        headers["retry-after"] = str(RETRY_SECONDS)
    return Reply(status, headers, json.dumps(body).encode())


def _explanation(visit: Visit, status: int, reason: str, queue_id: str) -> Reply:
    reply = problem(status, reason, queue_id)
    if not visit.wants_page:
        return reply
    reply.headers["content-type"] = "text/plain; charset=utf-8"
    return reply._replace(body=_DETAILS.get(reason, _DEFAULT_DETAIL).encode())


def _redirect(location: str) -> Reply:
    return Reply(302, {"location": location, "cache-control": "no-store"})


def _cookie_reply(visit: Visit, queue_id: str, token: str) -> Reply:
    reply = _redirect(visit.clean_url(f"{COOKIE_CHECK_PARAMETER}=1"))
    reply.headers["set-cookie"] = (
        f"{COOKIE_PREFIX}{queue_id}={token}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; "
        f"SameSite=Lax{'; Secure' if visit.origin.startswith('https:') else ''}"
    )
    return reply
