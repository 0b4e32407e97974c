"""What to ask about a request and what to do with the answers, apart from any I/O.

The service's gate decides. Only what must cost no call is decided here: a live session, an open
path, a newcomer who has to join the line, and an outage.
"""

import re
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from urllib.parse import quote

from . import gate, replies
from .answers import (
    OUTAGE,
    Admitted,
    Answer,
    AskGate,
    CheckToken,
    Question,
    ReadStatus,
    Reply,
    Status,
    Unknown,
)
from .gate import Incoming
from .visit import CREDENTIAL, QUEUE_ID, Visit, checked_referrer

_MAYBE_A_CRAWLER = re.compile("bot|spider|slurp|google", re.IGNORECASE)
# In a Host header, these would move the start of the path that the gate sees.
_NOT_IN_A_HOST = re.compile(r"[/?#\\]")


@dataclass(frozen=True)
class Rules:
    status_of: Callable[[str], Status]
    public_url: str
    site_origin: str
    site_path: str
    refusal_status: int
    fail_open: bool
    site_key: str = field(repr=False)

    def decide(
        self, incoming: Incoming, queue_id: str, subject: str | None
    ) -> Generator[Question, Answer, Admitted | Reply]:
        """`subject` is None without a pin, and empty when the site knows of no user."""
        visit = self._visit(incoming)
        if not QUEUE_ID.fullmatch(queue_id):
            return replies.no_such_queue(visit, queue_id)
        token = visit.token(queue_id)
        is_on_the_way_back = visit.code(queue_id) is not None or visit.checks_cookie
        is_newcomer = not (token or is_on_the_way_back) and _is_plain_page_load(visit, incoming)

        status, failure = self.status_of(queue_id), None
        # The line is no place to send anyone while the service is down.
        must_be_sure = (
            is_newcomer and not status.always_on and (self.fail_open or status.has_failed)
        )
        if must_be_sure or time.monotonic() >= status.good_until:
            failure = yield ReadStatus(queue_id)
            status = self.status_of(queue_id)
        is_open = status.open_paths.opens(visit.method, visit.path)

        answer: Answer = None
        if is_on_the_way_back:
            pass
        elif is_open:
            return Admitted()
        elif is_newcomer and not status.always_on:
            answer = failure or self._to_waiting_page(visit, queue_id, incoming.header("referer"))
        elif subject != "" and CREDENTIAL.fullmatch(token) and not token.startswith("hold."):
            answer = yield CheckToken(token, queue_id, subject)
            if isinstance(answer, Admitted) and answer.session:
                # A copy, so that a handler cannot change what is cached.
                return Admitted(answer.session.copy())
        if answer is None:
            if (url := gate.url_of(visit)) is None:
                return Reply(414, [("cache-control", "no-store")])
            answer = yield self._for_the_gate(url, visit, incoming, queue_id, subject)
            if answer is OUTAGE and self.fail_open and not status.has_failed:
                # A flood of newcomers, or one odd request, must not be able to open the site.
                answer = (yield ReadStatus(queue_id)) or Unknown(outage=False)

        if (self.fail_open or is_open) and _is_an_outage(answer):
            return replies.redirect(visit.clean_url()) if is_on_the_way_back else Admitted()
        if isinstance(answer, Admitted | Reply):
            return answer
        return replies.unavailable(visit, queue_id, incoming.header("accept-language"))

    def _visit(self, incoming: Incoming) -> Visit:
        method, scheme, host, path, query, header, _ = incoming
        scheme = "https" if scheme in ("https", "wss") else "http"
        return Visit(
            method,
            self.site_origin or f"{scheme}://{gate.escaped(host, _NOT_IN_A_HOST)}",
            self.site_path + (path if path.startswith("/") else f"/{path}"),
            query,
            header("x-session-token"),
            header("cookie"),
            header("accept"),
        )

    def _to_waiting_page(self, visit: Visit, queue_id: str, referrer: str) -> Reply:
        page = f"{self.public_url}/wait/{queue_id}?returnTo={quote(visit.clean_url(), safe='')}"
        is_ours = referrer.startswith((f"{visit.origin}/", f"{self.public_url}/"))
        if not is_ours and (checked := checked_referrer(referrer)):
            page += f"&referrer={quote(checked, safe='')}"
        return replies.redirect(page, ("x-waiting-room-reason", "invalid_credentials"))

    def _for_the_gate(
        self, url: str, visit: Visit, incoming: Incoming, queue_id: str, subject: str | None
    ) -> AskGate:
        options = {"middleware": "true", "redirect": "true"}
        if subject is not None:
            options["subject"] = subject
        if self.refusal_status != 401:
            options["refusalStatus"] = str(self.refusal_status)
        if self.fail_open:
            options["failOpen"] = "true"
        headers = gate.description(visit, incoming, queue_id, self.site_key and incoming.address)
        headers["x-waiting-room-url"] = url
        headers["x-waiting-room-base"] = self.public_url
        if self.site_key:
            headers["x-waiting-room-key"] = self.site_key
        return AskGate(queue_id, options, headers)


def _is_plain_page_load(visit: Visit, incoming: Incoming) -> bool:
    return (
        visit.method in ("GET", "HEAD")
        and visit.wants_page
        and incoming.header("sec-fetch-mode") in ("", "navigate")
        and not incoming.header("hx-request")
        and not _MAYBE_A_CRAWLER.search(incoming.header("user-agent"))
    )


def _is_an_outage(answer: Answer) -> bool:
    if isinstance(answer, Reply):
        # A crawler's 503 is a refusal.
        return answer.status >= 500 and ("x-waiting-room-reason", "line") not in answer.headers
    return answer is OUTAGE
