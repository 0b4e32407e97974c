"""Asks the waiting room, once for concurrent requests, and remembers a yes for as long as it may.

Calls run on a thread pool for ASGI and WSGI alike. A future can be shared by any number of
threads and event loops, and its wait has one deadline for name lookup, connection and reply.
"""

import logging
import re
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

import httpx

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
    Unknown,
)

logger = logging.getLogger("waiting_room_middleware")

MOST_CALLS_AT_ONCE = 32
# Under the service's own limit, so that we never send on a connection that it is closing.
KEEP_ALIVE_SECONDS = 3
_MAX_AGE = re.compile(r"\bmax-age=(\d+)")


class Client:
    def __init__(self, url: str, timeout_seconds: float, cache_size: int) -> None:
        self._timeout_seconds = timeout_seconds
        self._cache_size = cache_size
        self._http = httpx.Client(
            base_url=url,
            timeout=timeout_seconds,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            # The site's HTTP_PROXY would see every token. HTTPS_PROXY sees only a tunnel.
            trust_env=httpx.URL(url).scheme == "https",
        )
        self._threads = ThreadPoolExecutor(MOST_CALLS_AT_ONCE, "waiting-room")
        self._lock = threading.Lock()
        self._cache: OrderedDict[Question, tuple[float, Admitted]] = OrderedDict()
        self._pending: dict[Question, Future[Answer]] = {}

    def ask(self, question: Question) -> Answer | Future[Answer]:
        cached = self._cache.get(question)
        if cached is not None and time.monotonic() < cached[0]:
            return cached[1]
        if isinstance(question, ExchangeCode):
            # Never shared: a code lets in one browser.
            return self._threads.submit(self._answer, question, time.monotonic())
        with self._lock:
            if question not in self._pending:
                self._pending[question] = self._threads.submit(
                    self._shared_answer, question, time.monotonic()
                )
            return self._pending[question]

    def _shared_answer(self, question: Question, asked_at: float) -> Answer:
        try:
            return self._answer(question, asked_at)
        finally:
            with self._lock:
                del self._pending[question]

    def _answer(self, question: Question, asked_at: float) -> Answer:
        if time.monotonic() - asked_at > self._timeout_seconds:
            return OUTAGE
        try:
            response = self._send(question)
            if response.is_server_error:
                response.raise_for_status()
            return self._read(question, response, asked_at)
        except (httpx.HTTPStatusError, httpx.TransportError) as error:
            logger.warning("The waiting room is unavailable: %s", type(error).__name__)
            return OUTAGE
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            logger.error("Is %s a waiting room? Its reply gave %r", self._http.base_url, error)
            return Unknown(outage=False)

    def _send(self, question: Question) -> httpx.Response:
        if isinstance(question, CheckQueue):
            return self._http.get(f"/queues/{question.queue_id}/status")
        pins = {"queueId": question.queue_id}
        if isinstance(question, ExchangeCode):
            return self._http.post("/access/exchange", json={"code": question.code, **pins})
        if question.subject is not None:
            pins["subject"] = question.subject
        return self._http.get(
            "/access", params=pins, headers={"authorization": f"Bearer {question.token}"}
        )

    def _read(self, question: Question, response: httpx.Response, asked_at: float) -> Answer:
        if isinstance(question, CheckQueue):
            return NO_SESSION
        if response.status_code in (401, 410):
            return Refused(response.json()["code"])
        if response.status_code != 200:
            raise ValueError(f"status {response.status_code}")
        body = response.json()
        if isinstance(question, ExchangeCode):
            return Exchanged(body["sessionToken"])
        if body["queueId"] != question.queue_id:
            raise ValueError("a session of another queue")
        admitted = Admitted(body)
        self._remember(question, admitted, response.headers.get("cache-control", ""), asked_at)
        return admitted

    def _remember(
        self, question: CheckToken, admitted: Admitted, cache_control: str, asked_at: float
    ) -> None:
        max_age = _MAX_AGE.search(cache_control)
        ends_at = datetime.fromisoformat(admitted.session["sessionExpiresAt"]).timestamp()
        good_until = min(
            asked_at + (int(max_age[1]) if max_age else 0),
            time.monotonic() + ends_at - time.time(),
        )
        with self._lock:
            self._cache[question] = (good_until, admitted)
            self._cache.move_to_end(question)
            if len(self._cache) > self._cache_size:
                self._cache.popitem(last=False)
