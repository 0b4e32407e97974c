"""How a request is described to the gate, and how the gate's reply is read."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

import httpx

from .answers import OUTAGE, Admitted, Answer, Reply, Session
from .visit import COOKIE_PREFIX, CREDENTIAL, Visit

# Together these stay under the service's limit, so that no visitor can make a call fail.
MAX_URL_LENGTH = 9000
MAX_HEADER_LENGTH = 2048
MAX_OTHER_COOKIES = 16

_PASSED_ON = (
    *("accept", "accept-language", "user-agent", "referer", "origin", "upgrade-insecure-requests"),
    *("sec-fetch-mode", "sec-fetch-site", "hx-request", "hx-boosted", "hx-current-url"),
    *("access-control-request-method", "content-type", "x-http-method-override"),
)
_RELAYED = re.compile(
    "location|content-type|cache-control|retry-after|www-authenticate|vary|hx-redirect"
    "|content-security-policy|referrer-policy|access-control-.*|x-waiting-room-(reason|page)"
)
_OUR_COOKIE = re.compile(rf"(?:^|;)\s*({COOKIE_PREFIX}\w{{1,64}})=", re.ASCII)
_UNPRINTABLE = re.compile("[^!-~]")
_UNSENDABLE = re.compile("[^ -~]|^ | $")


class Incoming(NamedTuple):
    """A request as its framework shows it. Text is as it came over the wire."""

    method: str
    scheme: str
    host: str
    path: str
    query: str
    header: Callable[[str], str]
    """Takes a name in lower case. Empty if there is none."""
    address: str


def escaped(text: str, characters: re.Pattern[str] = _UNPRINTABLE) -> str:
    return characters.sub(lambda found: f"%{min(ord(found[0]), 255):02X}", text)


def url_of(visit: Visit) -> str | None:
    """One that is too long loses its query. A path that was cut might become an open one."""
    page = escaped(visit.origin + visit.path)
    url = f"{page}?{escaped(visit.query)}" if visit.query else page
    return next((each for each in (url, page) if len(each) <= MAX_URL_LENGTH), None)


def description(visit: Visit, incoming: Incoming, queue_id: str, address: str) -> dict[str, str]:
    header = incoming.header
    given = {name: header(name) for name in _PASSED_ON} | {
        "x-forwarded-method": visit.method,
        "x-forwarded-content-length": header("transfer-encoding") or header("content-length"),
        "x-waiting-room-address": address,
    }
    headers = {
        name: escaped(escaped(value, _UNSENDABLE)[:MAX_HEADER_LENGTH], _UNSENDABLE)
        for name, value in given.items()
        if value
    }
    if token := visit.session_header:
        headers["x-session-token"] = token if CREDENTIAL.fullmatch(token) else "malformed"
    elif cookies := _our_cookies(visit, queue_id):
        headers["cookie"] = cookies
    return headers


def _our_cookies(visit: Visit, queue_id: str) -> str:
    """Of other queues, the gate needs only the names, so that it can remove the oldest."""
    own = COOKIE_PREFIX + queue_id
    others = [f"{name}=" for name in _OUR_COOKIE.findall(visit.cookies) if name != own]
    tokens = filter(CREDENTIAL.fullmatch, reversed(visit.tokens(queue_id)))
    return "; ".join(others[:MAX_OTHER_COOKIES] + [f"{own}={token}" for token in tokens])


def answer_in(response: httpx.Response, queue_id: str) -> Answer:
    """Raises ValueError or KeyError for a reply that is not the gate's."""
    status, headers = response.status_code, response.headers
    # A load balancer in between may add cookies and headers of its own.
    cookies = [each for each in headers.get_list("set-cookie") if each.startswith("wr_")]
    if status == 200:
        return Admitted(_session_in(headers, queue_id), cookies)
    is_a_step = status in (302, 401) and headers.get("cache-control") == "no-store"
    if not (is_a_step or (status >= 400 and "x-waiting-room-reason" in headers)):
        if response.is_server_error:
            return OUTAGE
        raise ValueError(f"status {status}")
    relayed = [each for each in headers.multi_items() if _RELAYED.fullmatch(each[0])]
    return Reply(status, relayed + [("set-cookie", each) for each in cookies], response.content)


def _session_in(headers: httpx.Headers, queue_id: str) -> Session | None:
    session = Session(
        ticketId=headers["x-waiting-room-ticket"],
        queueId=headers["x-waiting-room-queue"],
        tenantId=headers["x-waiting-room-tenant"],
        subject=unquote(headers["x-waiting-room-subject"]) or None,
        sessionExpiresAt=headers["x-waiting-room-expires"],
    )
    if not any(session.values()):
        return None
    if session["queueId"] != queue_id or not session["ticketId"]:
        raise ValueError("no session of this queue")
    return session
