"""Asks the waiting room, once for concurrent requests, and remembers a yes for as long as it may.

Calls run on a thread pool for ASGI and WSGI alike. A future can be shared by any number of
threads and event loops, and its wait has one deadline for name lookup, connection and reply.
"""

import logging
import re
import threading
import time
import weakref
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from . import gate
from .answers import (
    OUTAGE,
    Admitted,
    Answer,
    AskGate,
    CheckToken,
    Question,
    ReadStatus,
    Session,
    Status,
    Unknown,
)
from .open_paths import OpenPaths

logger = logging.getLogger("waiting_room_middleware")

MOST_CALLS_AT_ONCE = 32
# Under the service's own limit, so that we never send on a connection that it is closing.
KEEP_ALIVE_SECONDS = 3
STATUS_SECONDS = 5
MAX_STATUSES = 10_000
_MAX_AGE = re.compile(r"\bmax-age=(\d+)")
_NOTHING_KNOWN = Status()
_THREADS = "waiting-room-middleware"

# At the level DEBUG it lists a reply's headers, and the gate's cookies are tokens.
logging.getLogger("httpcore.http11").addFilter(
    lambda _: not threading.current_thread().name.startswith(_THREADS)
)


class Client:
    def __init__(self, url: str, timeout_seconds: float, cache_size: int) -> None:
        self._timeout_seconds = timeout_seconds
        self._cache_size = cache_size
        self._http = httpx.Client(
            base_url=url,
            timeout=timeout_seconds,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            # The gate's cookies are for one visitor, and must not go out with the next call.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            # The site's HTTP_PROXY would see every token. HTTPS_PROXY sees only a tunnel.
            trust_env=httpx.URL(url).scheme == "https",
        )
        # Neither WSGI nor Django tells a middleware that it is no longer needed.
        weakref.finalize(self, self._http.close)
        self._threads = ThreadPoolExecutor(MOST_CALLS_AT_ONCE, _THREADS)
        # Apart, so that a flood of newcomers does not hold up those who are inside.
        self._gate_threads = ThreadPoolExecutor(MOST_CALLS_AT_ONCE, f"{_THREADS}-gate")
        self._lock = threading.Lock()
        self._cache: OrderedDict[Question, tuple[float, Admitted]] = OrderedDict()
        self._statuses: OrderedDict[str, Status] = OrderedDict()
        self._pending: dict[Question, Future[Answer]] = {}

    def status_of(self, queue_id: str) -> Status:
        return self._statuses.get(queue_id, _NOTHING_KNOWN)

    def ask(self, question: Question) -> Answer | Future[Answer]:
        if isinstance(question, AskGate):
            # Never shared: a code or a hold lets in one browser.
            return self._gate_threads.submit(self._answer, question, time.monotonic())
        cached = self._cache.get(question)
        if cached is not None and time.monotonic() < cached[0]:
            return cached[1]
        with self._lock:
            if question not in self._pending:
                self._pending[question] = self._threads.submit(
                    self._shared_answer, question, time.monotonic()
                )
            return self._pending[question]

    def _shared_answer(self, question: Question, asked_at: float) -> Answer:
        try:
            answer = self._answer(question, asked_at)
            if isinstance(question, ReadStatus) and answer is not None:
                last_known = self.status_of(question.queue_id)
                self._keep_status(question.queue_id, last_known._replace(has_failed=True))
            return answer
        finally:
            with self._lock:
                del self._pending[question]

    def _answer(self, question: Question, asked_at: float) -> Answer:
        if time.monotonic() - asked_at > self._timeout_seconds:
            return OUTAGE
        try:
            if isinstance(question, CheckToken):
                return self._check_token(question, asked_at)
            if isinstance(question, AskGate):
                return self._ask_gate(question)
            self._read_status(question.queue_id)
            return None
        except (httpx.HTTPStatusError, httpx.TransportError) as error:
            logger.warning("The waiting room is unavailable: %s", type(error).__name__)
            return OUTAGE
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            logger.error("Is %s a waiting room? Its reply gave %r", self._http.base_url, error)
            return Unknown(outage=False)

    def _ask_gate(self, question: AskGate) -> Answer:
        queue_id, options, headers = question
        response = self._http.get(f"/gate/{queue_id}", params=options, headers=headers)
        if response.is_server_error and response.headers.get("x-waiting-room-reason") != "line":
            logger.warning("The waiting room is unavailable: status %s", response.status_code)
        return gate.answer_in(response, queue_id)

    def _read_status(self, queue_id: str) -> None:
        response = self._http.get(f"/queues/{queue_id}/status")
        if response.status_code == 404 and response.json()["code"] == "not_found":
            self._keep_status(queue_id, _NOTHING_KNOWN)
            return
        body = _success(response).json()
        always_on, paths = body["alwaysOn"], body["openPaths"]
        if not isinstance(paths, list) or not all(isinstance(each, str) for each in paths):
            raise ValueError("no list of open paths")
        self._keep_status(queue_id, Status(always_on is True, OpenPaths(paths)))

    def _keep_status(self, queue_id: str, status: Status) -> None:
        with self._lock:
            self._statuses[queue_id] = status._replace(good_until=time.monotonic() + STATUS_SECONDS)
            self._statuses.move_to_end(queue_id)
            if len(self._statuses) > MAX_STATUSES:
                self._statuses.popitem(last=False)

    def _check_token(self, question: CheckToken, asked_at: float) -> Answer:
        pins = {"queueId": question.queue_id}
        if question.subject is not None:
            pins["subject"] = question.subject
        response = self._http.get(
            "/access", params=pins, headers={"authorization": f"Bearer {question.token}"}
        )
        # After a 503 the gate may still have room for a visitor whose session is in doubt.
        if response.status_code in (401, 410, 503):
            return None
        session = _success(response).json()
        if session["queueId"] != question.queue_id:
            raise ValueError("a session of another queue")
        self._remember(question, session, response.headers.get("cache-control", ""), asked_at)
        return Admitted(session)

    def _remember(
        self, question: CheckToken, session: Session, cache_control: str, asked_at: float
    ) -> None:
        max_age = _MAX_AGE.search(cache_control)
        ends_at = datetime.fromisoformat(session["sessionExpiresAt"]).timestamp()
        good_until = min(
            asked_at + (int(max_age[1]) if max_age else 0),
            time.monotonic() + ends_at - time.time(),
        )
        with self._lock:
            self._cache[question] = (good_until, Admitted(session))
            self._cache.move_to_end(question)
            if len(self._cache) > self._cache_size:
                self._cache.popitem(last=False)


def _success(response: httpx.Response) -> httpx.Response:
    if response.is_server_error:
        response.raise_for_status()
    if response.status_code != 200:
        raise ValueError(f"status {response.status_code}")
    return response
