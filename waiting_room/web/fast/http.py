"""Serves /access, the gate, joins, polls and the page straight from the HTTP parser, with no ASGI.

ASGI's scope, task, events and router cost several times what these requests do themselves; the
figures are in docs/performance.md. Whatever is unusual about a request (pipelining, HTTP/1.0, a
chunked body, an upgrade) takes the plain way.
"""

import re
from typing import Any

from waiting_room.api import access, tickets
from waiting_room.model.ids import QUEUE_ID, TICKET_ID
from waiting_room.services import Services
from waiting_room.web.call import Call
from waiting_room.web.fast import page
from waiting_room.web.fast.access import ACCESS, Check, FastAccess
from waiting_room.web.fast.exchange import Exchange
from waiting_room.web.fast.gate import GATE, FastGate
from waiting_room.web.fast.http_limits import LimitedHttpProtocol
from waiting_room.web.fast.join import JOIN, FastJoins
from waiting_room.web.parsing import declares_too_much
from waiting_room.web.routes import Observer

RELEASE = access.routes.of(access.release_access)
POLL = tickets.routes.of(tickets.read_ticket)
_TARGET = re.compile(
    rb"(?:GET|DELETE) /access(?:\?([!-\"$-~]*))?|POST /queues/(%b)/tickets|GET /tickets/(%b)"
    % (QUEUE_ID.pattern.encode(), TICKET_ID.pattern.encode())
)
_ROUTES = {None: ACCESS, 1: ACCESS, 2: JOIN, 3: POLL}
_UNUSUAL_HEADERS = frozenset((b"transfer-encoding", b"expect", b"upgrade"))


class FastPaths:
    """What a worker's connections share. When not `enabled`, every request takes the plain way."""

    def __init__(self, services: Services, observe: Observer | None, *, enabled: bool) -> None:
        self.services = services
        self.observe = observe
        self.enabled = enabled
        self.access = FastAccess(services)
        self.gate = FastGate(services)
        self.joins = FastJoins(services)


class FastHttpProtocol(LimitedHttpProtocol):
    cycle: Any

    def __init__(self, paths: FastPaths, **options: Any) -> None:
        super().__init__(**options)
        self._paths = paths
        self._target: re.Match[bytes] | None = None
        self._body = b""
        self._is_between_requests = True
        self._lone_check: Check | None = None
        self._requests_begun = 0

    def data_received(self, data: bytes) -> None:
        paths, was_at_rest = self._paths, self._is_between_requests and self._is_free()
        if was_at_rest and data.startswith(b"GET /gate/") and self._serves_gate(data):
            return
        if was_at_rest and (check := paths.access.recall(data)):
            self.request_arrived_whole()
            self.cycle = Exchange(self, ACCESS, True, paths.observe)
            paths.access.ask(self.cycle, check)
            return
        self._lone_check, self._requests_begun = None, 0
        super().data_received(data)
        # Only bytes that the parser found to be one whole request, and nothing else.
        is_lone = was_at_rest and self._requests_begun == 1 and self._is_between_requests
        if is_lone and self._lone_check and self.cycle.keep_alive:
            paths.access.remember(data, self._lone_check)

    def _serves_gate(self, data: bytes) -> bool:
        paths = self._paths
        if not (request := paths.enabled and paths.gate.reader.read(data)):
            return False
        self.request_arrived_whole()
        self.cycle = Exchange(self, GATE, True, paths.observe)
        try:
            paths.gate.serve(self.cycle, request, self.client[0] if self.client else "")
        except Exception:
            self.cycle.fail()
        return True

    def _is_free(self) -> bool:
        return not self.is_answering and not self.flow.write_paused and self.last_words is None

    def on_message_begin(self) -> None:
        self.url, self.headers = b"", []
        self._is_between_requests = False
        self._requests_begun += 1
        self.request_began()

    def on_header(self, name: bytes, value: bytes) -> None:
        # A trailer must not pass for a header that a proxy has checked or added.
        if not self._is_past_head:
            self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        self.head_arrived()
        self._fields = dict(self.headers)
        self._target = self._fast_target()
        if self._target:
            self._body = b""
            if self._target.re is page.TARGET:
                route = page.ROUTES[self._target[2]]
            else:
                is_release = self.parser.get_method() == b"DELETE"
                route = RELEASE if is_release else _ROUTES[self._target.lastindex]
            self.cycle = Exchange(self, route, self.parser.should_keep_alive(), self._paths.observe)
            self._arriving = self.cycle
            return
        url, headers, earlier = self.url, self.headers, self.cycle
        super().on_message_begin()
        self.url = url
        for header in headers:
            super().on_header(*header)
        super().on_headers_complete()
        if self.cycle is not earlier:
            self._arriving = self.cycle

    def _fast_target(self) -> re.Match[bytes] | None:
        if (
            self._paths.enabled
            and self._is_free()
            and self.parser.get_http_version() == "1.1"
            and _UNUSUAL_HEADERS.isdisjoint(self._fields)
            and not declares_too_much(self._fields.get(b"content-length", b""))
        ):
            line = self.parser.get_method() + b" " + self.url
            return _TARGET.fullmatch(line) or page.TARGET.fullmatch(line)
        return None

    def on_body(self, body: bytes) -> None:
        if self._target:
            self._body += body
            self._has_advanced = True
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_between_requests = True
        self.request_arrived()
        if self._target is None:
            super().on_message_complete()
            return
        try:
            if self._target.re is page.TARGET:
                page.serve(self.cycle, self._target, self._call)
            else:
                self._serve(self.cycle, *self._target.groups(b""))
        except Exception:
            self.cycle.fail()

    def _serve(self, exchange: Exchange, query: bytes, queue_id: bytes, ticket_id: bytes) -> None:
        paths = self._paths
        if queue_id:
            paths.joins.serve(exchange, self._call({"queueId": queue_id.decode()}, query))
        elif ticket_id:
            exchange.reply_later(POLL.serve(self._call({"ticketId": ticket_id.decode()}, query)))
        elif exchange.route is RELEASE or self._body or b"origin" in self._fields:
            exchange.reply_later(exchange.route.serve(self._call({}, query)))
        else:
            authorization = self._fields.get(b"authorization", b"")
            self._lone_check = paths.access.serve(exchange, authorization, query)

    def _call(self, params: dict[str, str], query: bytes) -> Call:
        peer = self.client[0] if self.client else ""
        return Call(
            self._paths.services,
            self.cycle.route.method,
            params,
            self.headers,
            query,
            self._body,
            peer,
        )
