"""A yes at the gate with no task, and with no Python for each header.

A guard asks about every request of a site, each time in other bytes. But it sends few different
lists of header names, and a visitor's cookies seldom change. So the meaning of both is remembered,
and the verdict never is. Only a live session on a guarded path is answered here. Everything else
goes to the gate's own route.
"""

import re
from contextlib import suppress
from functools import lru_cache, partial
from sys import intern
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from waiting_room.api import gate
from waiting_room.api.access import session_claims
from waiting_room.api.gate.decision import open_paths_of
from waiting_room.api.gate.question import options_of
from waiting_room.api.gate.replies import identity
from waiting_room.cache import Recent
from waiting_room.capacity.engine import Session
from waiting_room.errors import Problem
from waiting_room.middleware.visit import Visit
from waiting_room.model.ids import QUEUE_ID, member_of
from waiting_room.model.times import format_ms
from waiting_room.services import Services
from waiting_room.web.call import Call
from waiting_room.web.fast.exchange import Exchange

GATE = gate.routes.of(gate.gate)
MAX_REQUEST_BYTES = 8192
_TARGET = re.compile(rb"/gate/(%b)(?:\?([!-\"$-~]*))?" % QUEUE_ID.pattern.encode())
_ORIGIN = re.compile(rb"^https?://[^/?]*/?")
_BODY_OR_UPGRADE = {
    b"content-length",
    b"transfer-encoding",
    b"expect",
    b"upgrade",
    b"proxy-connection",
}
_FOR_THE_ROUTE = {b"x-session-token", b"access-control-request-method"}
_READ = (b"cookie", b"connection", b"x-forwarded-uri", b"x-waiting-room-url")


class Names(NamedTuple):
    """A request's header names, and how it spells those that are read here."""

    lowered: tuple[bytes, ...]
    cookie: bytes
    """Empty if the request is for the route."""
    connection: bytes
    uri: bytes
    url: bytes


class Check(NamedTuple):
    tenant_id: str
    member: str
    head_start: bytes


class Request(NamedTuple):
    queue_id: str
    query: bytes
    names: Names
    fields: dict[bytes, bytes]


@lru_cache(maxsize=1024)
def _names(spelled: tuple[bytes, ...]) -> Names | None:
    by_lowered = {name.lower(): name for name in spelled}
    if len(by_lowered) < len(spelled) or not _BODY_OR_UPGRADE.isdisjoint(by_lowered):
        return None
    cookie, *others = (by_lowered.get(name, b"") for name in _READ)
    return Names(
        tuple(by_lowered), cookie if _FOR_THE_ROUTE.isdisjoint(by_lowered) else b"", *others
    )


@lru_cache(maxsize=4096)
def _target(url: bytes) -> tuple[str, bytes] | None:
    found = _TARGET.fullmatch(url)
    return found and (intern(found[1].decode()), found[2] or b"")


class Collector:
    """The parser's callbacks are methods of built-in types, which cost no Python call."""

    def __init__(self) -> None:
        self.fields: dict[bytes, bytes] = {}
        self.urls: list[bytes] = []
        self.on_header, self.on_url = self.fields.__setitem__, self.urls.append
        self.parser = HttpRequestParser(self)


class FastGate:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._submit = services.engine.sessions.submit
        self._fresh_view = services.queues.views.fresh
        self._collector = Collector()
        self._checks: Recent[tuple[str, bytes, bytes], Check] = Recent(seconds=60, size=20_000)

    def read(self, data: bytes) -> Request | None:
        """None unless `data` is one whole request with no body, on a connection that stays."""
        if len(data) > MAX_REQUEST_BYTES or not data.endswith(b"\r\n\r\n"):
            return None
        collector = self._collector
        parser, fields, urls = collector.parser, collector.fields, collector.urls
        fields.clear()
        urls.clear()
        with suppress(HttpParserError, HttpParserUpgrade):
            parser.feed_data(data)
            # A repeated header, or a second request, would leave lines over.
            names = data.count(b"\n") == len(fields) + 2 and _names(tuple(fields))
            stays = names and fields.get(names.connection, b"keep-alive") == b"keep-alive"
            if names and stays and parser.get_http_version() == "1.1":
                target = _target(urls[0])
                return target and Request(*target, names, fields.copy())
        self._collector = Collector()
        return None

    def serve(self, exchange: Exchange, request: Request, peer: str) -> None:
        queue_id, query, names, fields = request
        cookies = fields.get(names.cookie)
        if cookies and self._is_guarded(request):
            check = self._checks.get((queue_id, query, cookies)) or self._check(request, cookies)
            if check:
                answer = partial(self._answer, exchange, request, peer, check[2])
                self._submit(check[0], queue_id, check[1], answer)
                return
        self._serve_by_route(exchange, request, peer)

    def _is_guarded(self, request: Request) -> bool:
        queue_id, _, names, fields = request
        if (view := self._fresh_view(queue_id)) is None:
            return False
        opens = open_paths_of(tuple(view.settings.open_paths)).opens
        targets = [fields.get(names.uri) or b"/"]
        if names.url:
            targets.append(_ORIGIN.sub(b"/", fields[names.url], 1))
        for target in targets:
            # Whatever is open to any method is open to GET.
            path = target.rstrip(b" \t").partition(b"?")[0]
            if b"wr_" in target or opens("GET", path.decode("latin-1")):
                return False
        return True

    def _check(self, request: Request, cookies: bytes) -> Check | None:
        queue_id, options = request.queue_id, options_of(request.query)
        token = Visit("", "", "", "", "", cookies.decode("latin-1"), "").token(queue_id)
        if options.again or token.count(".") != 2:
            return None
        try:
            claims = session_claims(self._services, token.encode(), queue_id, options.subject)
        except Problem:
            return None
        if claims.is_expired:
            return None
        headers = identity(claims.tenant_id, claims.ticket_id, claims.subject)
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
        head_start = f"HTTP/1.1 200 OK\r\n{lines}x-waiting-room-expires: ".encode()
        check = Check(intern(claims.tenant_id), member_of(claims.ticket_id), head_start)
        self._checks.put((queue_id, request.query, cookies), check)
        return check

    def _answer(
        self,
        exchange: Exchange,
        request: Request,
        peer: str,
        head_start: bytes,
        session: Session | Problem,
    ) -> None:
        if isinstance(session, Problem):
            self._serve_by_route(exchange, request, peer)
        else:
            exchange.send(200, b"%b%b\r\n" % (head_start, format_ms(session[0]).encode()), b"")

    def _serve_by_route(self, exchange: Exchange, request: Request, peer: str) -> None:
        queue_id, query, names, fields = request
        values = [value.rstrip(b" \t") for value in fields.values()]
        headers = list(zip(names.lowered, values, strict=True))
        call = Call(self._services, "GET", {"queueId": queue_id}, headers, query, b"", peer)
        exchange.reply_later(GATE.serve(call))
