"""Serves /access, joins and polls straight from the HTTP parser, with no ASGI in between.

ASGI's scope, task, events and router cost several times what these requests do themselves. Joins
and polls run the same `Route` as on the plain way. /access also does without a task. Whatever is
unusual about a request (pipelining, HTTP/1.0, a chunked body, an upgrade) takes the plain way.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from waiting_room.api import access, join, tickets
from waiting_room.app.http_limits import LimitedHttpProtocol
from waiting_room.capacity.engine import Session, SessionInDoubt, session_ended
from waiting_room.errors import Problem
from waiting_room.model.ids import QUEUE_ID, TICKET_ID, member_of, queue_id_of
from waiting_room.services import Services
from waiting_room.tokens import SessionClaims
from waiting_room.web.call import Call
from waiting_room.web.parsing import MOST_BODY_BYTES, parse_query
from waiting_room.web.replies import Reply, problem_reply
from waiting_room.web.routes import Route

_ACCESS = access.routes.of(access.check_access)
_JOIN = join.routes.of(join.join_queue)
_POLL = tickets.routes.of(tickets.read_ticket)
_TARGET = re.compile(
    rb"GET /access(?:\?([!-\"$-~]*))?|POST /queues/(%b)/tickets|GET /tickets/(%b)"
    % (QUEUE_ID.pattern.encode(), TICKET_ID.pattern.encode())
)
_UNUSUAL_HEADERS = frozenset((b"transfer-encoding", b"expect", b"upgrade"))


@lru_cache(maxsize=1024)
def _pins(query: bytes) -> access.Pins:
    return parse_query(access.Pins, query)


@lru_cache(maxsize=256)
def _head(status: int, headers: Sequence[tuple[str, str]]) -> bytes:
    return STATUS_LINE[status] + "".join(f"{name}: {value}\r\n" for name, value in headers).encode()


class _Exchange:
    """Stands where uvicorn keeps its request cycle, so that pipelining and shutdown work."""

    __slots__ = ("disconnected", "keep_alive", "response_complete")
    response_started = False

    def __init__(self, keep_alive: bool) -> None:
        self.keep_alive = keep_alive
        self.disconnected = self.response_complete = False

    @property
    def message_event(self) -> "_Exchange":
        return self

    def set(self) -> None:
        """uvicorn wakes a cycle's reader on disconnection. Here nothing waits."""


class FastHttpProtocol(LimitedHttpProtocol):
    def __init__(self, services: Services | None, **options: Any) -> None:
        """Without `services`, every request takes the plain way."""
        super().__init__(**options)
        self._services = services
        self._target: re.Match[bytes] | None = None
        self._body = b""

    def on_message_begin(self) -> None:
        self.url, self.headers = b"", []
        self.request_began()

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        self.head_arrived()
        self._fields = dict(self.headers)
        self._target = self._fast_target()
        if self._target:
            self._body = b""
            self.cycle = _Exchange(self.parser.should_keep_alive())  # type: ignore[assignment]
            return
        url, headers = self.url, self.headers
        super().on_message_begin()
        self.url = url
        for header in headers:
            super().on_header(*header)
        super().on_headers_complete()

    def _fast_target(self) -> re.Match[bytes] | None:
        if (
            self._services is None
            or (self.cycle is not None and not self.cycle.response_complete)
            or self.flow.write_paused
            or self.parser.get_http_version() != "1.1"
            or not _UNUSUAL_HEADERS.isdisjoint(self._fields)
            or int(self._fields.get(b"content-length", 0)) > MOST_BODY_BYTES
        ):
            return None
        return _TARGET.fullmatch(self.parser.get_method() + b" " + self.url)

    def on_body(self, body: bytes) -> None:
        if self._target:
            self._body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self.request_arrived()
        if self._target is None or self._services is None:
            super().on_message_complete()
            return
        self._exchange = self.cycle
        query, queue_id, ticket_id = self._target.groups(b"")
        if queue_id:
            self._start(self._services, _JOIN, {"queueId": queue_id.decode()}, query)
        elif ticket_id:
            self._start(self._services, _POLL, {"ticketId": ticket_id.decode()}, query)
        elif self._body or b"origin" in self._fields:
            self._start(self._services, _ACCESS, {}, query)
        else:
            self._check_access(self._services, query)

    def _start(
        self, services: Services, route: Route, params: dict[str, str], query: bytes
    ) -> None:
        peer = self.client[0] if self.client else ""
        call = Call(services, params, self.headers, query, self._body, peer)
        # At most one fast request is under way on a connection, which owns its task.
        self._task = self.loop.create_task(self._serve(route, call))

    async def _serve(self, route: Route, call: Call) -> None:
        self._send_reply(await route.serve(call))

    def _check_access(self, services: Services, query: bytes) -> None:
        try:
            authorization = self._fields.get(b"authorization")
            self._claims: SessionClaims = access.claims_to_check(
                services, authorization, _pins(query)
            )
            ticket_id, tenant_id, _, is_expired, _, _ = self._claims
            if is_expired:
                raise session_ended()
            services.engine.sessions.submit(
                tenant_id, queue_id_of(ticket_id), member_of(ticket_id), self._answer_access
            )
        except Problem as problem:
            self._send_reply(problem_reply(problem))

    def _answer_access(self, session: Session | Problem) -> None:
        if not isinstance(session, Problem):
            head = _head(200, access.access_headers(session[1]))
            self._send(head, access.access_body(self._claims, session[0]))
        elif isinstance(session, SessionInDoubt) and self._services:
            self._task = self.loop.create_task(self._settle_doubt(self._services))
        else:
            self._send_reply(problem_reply(access.session_problem(session)))

    async def _settle_doubt(self, services: Services) -> None:
        try:
            self._answer_access(await access.live_session(services, self._claims))
        except Problem as problem:
            self._send_reply(problem_reply(problem))

    def _send_reply(self, reply: Reply) -> None:
        self._send(_head(reply.status, tuple(reply.headers)), reply.body)

    def _send(self, head: bytes, body: bytes) -> None:
        exchange = self._exchange
        exchange.response_complete = True
        if self.transport.is_closing():
            return
        date = self.server_state.default_headers[0][1]
        closing = b"" if exchange.keep_alive else b"connection: close\r\n"
        self.transport.write(
            b"%bdate: %b\r\ncontent-length: %d\r\n%b\r\n%b" % (head, date, len(body), closing, body)
        )
        if not exchange.keep_alive:
            self.transport.close()
        elif self.pipeline:
            self.on_response_complete()
