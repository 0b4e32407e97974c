"""The options that every kind of middleware takes, and the check that each one runs."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any, Required, TypedDict, cast
from urllib.parse import urlsplit

import httpx

from .answers import OUTAGE, Admitted, Answer, Reply
from .client import Client, logger
from .gate import Incoming
from .rules import Rules
from .visit import QUEUE_ID

SESSION_KEY = "waiting_room"
_PLAIN_HOST = re.compile(r"([^@:\s]+|\[[^@\s]+\])(:[0-9]+)?")
_SITE_KEY = re.compile(r"wr_site_[!-~]+")


class Options(TypedDict, total=False):
    """The functions get the scope, the environ or the framework's request."""

    url: Required[str]
    queue: Required[str | Callable[[Any], Any]]
    subject: Callable[[Any], Any] | None
    site_key: str | None
    client_address: Callable[[Any], Any] | None
    public_url: str | None
    site_url: str | None
    refusal_status: int
    fail_open: bool
    timeout_seconds: float
    cache_size: int


class Guard:
    def __init__(
        self,
        *,
        url: str,
        queue: str | Callable[[Any], Any],
        subject: Callable[[Any], Any] | None = None,
        site_key: str | None = None,
        client_address: Callable[[Any], Any] | None = None,
        public_url: str | None = None,
        site_url: str | None = None,
        refusal_status: int = 401,
        fail_open: bool = False,
        timeout_seconds: float = 1.0,
        cache_size: int = 10_000,
    ) -> None:
        if not callable(queue) and not QUEUE_ID.fullmatch(queue := (queue or "").strip()):
            raise ValueError(f"queue must be a queue's id or a function, not {queue!r}")
        if subject is not None and not callable(subject):
            raise ValueError(f"subject must be a function of the request, not {subject!r}")
        if (site_key := (site_key or "").strip()) and not _SITE_KEY.fullmatch(site_key):
            # Without the value, which may be another key.
            raise ValueError("site_key must be a site key, which starts with wr_site_")
        if client_address is not None and not callable(client_address):
            raise ValueError("client_address must be a function of the request")
        if refusal_status not in list(HTTPStatus) or not 400 <= refusal_status < 500:
            raise ValueError(f"refusal_status must be a 4xx status, not {refusal_status}")
        if not isinstance(fail_open, bool):
            # The text "false", read from the environment, would otherwise switch it on.
            raise ValueError(f"fail_open must be True or False, not {fail_open!r}")
        if timeout_seconds <= 0 or cache_size < 0:
            raise ValueError("timeout_seconds must be above 0, and cache_size 0 or more")
        url = _address("url", url)
        self.queue_of = queue if callable(queue) else lambda _request: queue
        self.subject_of = subject
        self._address_of = client_address
        self._timeout_seconds = timeout_seconds
        self._client = Client(url, timeout_seconds, cache_size)
        site = urlsplit(_address("site_url", site_url) if site_url else "")
        self._rules = Rules(
            self._client.status_of,
            # In ASCII, since it goes into headers.
            public_url=str(httpx.URL(_address("public_url", public_url or url))),
            site_origin=site.netloc and f"{site.scheme}://{site.netloc}",
            site_path=site.path,
            refusal_status=refusal_status,
            fail_open=fail_open,
            site_key=site_key,
        )

    def check(self, incoming: Incoming, request: object) -> Admitted | Reply:
        """Blocks the calling thread."""
        if (queue := self.queue_of(request)) is None:
            return Admitted()
        subject = _text(self.subject_of(request)) if self.subject_of else None
        if self._address_of:
            incoming = incoming._replace(address=_text(self._address_of(request)))
        decision = self._rules.decide(incoming, str(queue), subject)
        answer: Answer = None
        while True:
            try:
                asked = self._client.ask(decision.send(answer))
                answer = asked.result(self._timeout_seconds) if isinstance(asked, Future) else asked
            except TimeoutError:
                answer = self._timed_out()
            except StopIteration as decided:
                return cast("Admitted | Reply", decided.value)

    async def check_async(self, incoming: Incoming, request: object) -> Admitted | Reply:
        if (queue := await _resolved(self.queue_of(request))) is None:
            return Admitted()
        subject = _text(await _resolved(self.subject_of(request))) if self.subject_of else None
        if self._address_of:
            incoming = incoming._replace(address=_text(await _resolved(self._address_of(request))))
        decision = self._rules.decide(incoming, str(queue), subject)
        answer: Answer = None
        while True:
            try:
                asked = self._client.ask(decision.send(answer))
            except StopIteration as decided:
                return cast("Admitted | Reply", decided.value)
            answer = await self._awaited(asked) if isinstance(asked, Future) else asked

    async def _awaited(self, call: Future[Answer]) -> Answer:
        # Unlike wait_for, wait does not cancel a call that other requests share.
        done, _ = await asyncio.wait([asyncio.wrap_future(call)], timeout=self._timeout_seconds)
        return done.pop().result() if done else self._timed_out()

    def _timed_out(self) -> Answer:
        logger.warning("The waiting room did not answer in %s s", self._timeout_seconds)
        return OUTAGE


def _text(value: object) -> str:
    return "" if value is None else str(value)


async def _resolved(value: Any) -> Any:
    return await value if hasattr(value, "__await__") else value


def _address(option: str, url: str) -> str:
    parts = urlsplit((url or "").strip())
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise ValueError(f"{option} must start with https:// or http://, not {url!r}")
    if not _PLAIN_HOST.fullmatch(parts.netloc) or parts.query or parts.fragment:
        # Without the value, which may hold a password.
        raise ValueError(f"{option} takes a host, port and path, with no user name, ? or #")
    return parts.geturl().rstrip("/")
