"""The options that every kind of middleware takes, and the check that each one runs."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any, Required, TypedDict
from urllib.parse import urlsplit

from waiting_room_middleware.answers import OUTAGE, Answer, Refused, Session
from waiting_room_middleware.client import Client, logger
from waiting_room_middleware.rules import QUEUE_ID, Reply, Rules
from waiting_room_middleware.visit import Visit

SESSION_KEY = "waiting_room"
_PLAIN_HOST = re.compile(r"([^@:\s]+|\[[^@\s]+\])(:[0-9]+)?")


class Options(TypedDict, total=False):
    """`queue` and `subject` functions get the scope, the environ or the framework's request."""

    url: Required[str]
    queue: Required[str | Callable[[Any], Any]]
    subject: Callable[[Any], Any] | None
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
        self._site_url = site_url and _address("site_url", site_url)
        self._timeout_seconds = timeout_seconds
        self._rules = Rules(_address("public_url", public_url or url), refusal_status, fail_open)
        self._client = Client(url, timeout_seconds, cache_size)

    def origin(self, scheme: str, host: str) -> str:
        return self._site_url or f"{scheme}://{host}"

    def check(self, visit: Visit, request: object) -> Reply | Session | None:
        """Blocks the calling thread."""
        if (queue := self.queue_of(request)) is None:
            return None
        queue_id = str(queue)
        answer = self._ask(visit, queue_id, self.subject_of and self.subject_of(request))
        if isinstance(answer, Future):
            try:
                answer = answer.result(self._timeout_seconds)
            except TimeoutError:
                answer = self._timed_out()
        return self._rules.outcome(visit, queue_id, answer)

    async def check_async(self, visit: Visit, request: object) -> Reply | Session | None:
        if (queue := await _resolved(self.queue_of(request))) is None:
            return None
        queue_id = str(queue)
        subject = self.subject_of and await _resolved(self.subject_of(request))
        answer = self._ask(visit, queue_id, subject)
        if isinstance(answer, Future):
            # Unlike wait_for, wait does not cancel a call that other requests share.
            done, _ = await asyncio.wait(
                [asyncio.wrap_future(answer)], timeout=self._timeout_seconds
            )
            answer = done.pop().result() if done else self._timed_out()
        return self._rules.outcome(visit, queue_id, answer)

    def _ask(self, visit: Visit, queue_id: str, subject: object) -> Answer | Future[Answer]:
        pin = None
        if self.subject_of is not None:
            pin = "" if subject is None else str(subject)
        question = self._rules.question(visit, queue_id, pin)
        return question if isinstance(question, Refused) else self._client.ask(question)

    def _timed_out(self) -> Answer:
        logger.warning("The waiting room did not answer in %s s", self._timeout_seconds)
        return OUTAGE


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
