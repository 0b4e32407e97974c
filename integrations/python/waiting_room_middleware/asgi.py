"""`RequireSession` for Starlette, FastAPI and any other ASGI application."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping, Sequence
from typing import Any, Unpack
from urllib.parse import quote

from .answers import Header, Reply
from .gate import Incoming
from .guard import SESSION_KEY, Guard, Options
from .paths import Paths
from .replies import with_cookies

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

_STARTS = ("http.response.start", "websocket.accept", "websocket.http.response.start")


class RequireSession:
    """Guards `paths`, and leaves the session in `scope["waiting_room"]`."""

    def __init__(
        self, app: Application, *, paths: str | Iterable[str] = "/", **options: Unpack[Options]
    ) -> None:
        self.app = app
        self._paths = Paths(paths)
        self._guard = Guard(**options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and self._covers(scope):
            outcome = await self._guard.check_async(_incoming(scope), scope)
            if isinstance(outcome, Reply):
                await _turn_away(scope, send, outcome)
                return
            scope[SESSION_KEY] = outcome.session
            if outcome.cookies:
                send = _setting(outcome.cookies, send)
        await self.app(scope, receive, send)

    def _covers(self, scope: Scope) -> bool:
        path = scope["path"]
        return path in self._paths or path.removeprefix(scope.get("root_path", "")) in self._paths


def _incoming(scope: Scope) -> Incoming:
    headers: dict[bytes, bytes] = {}
    for name, value in scope["headers"]:
        # HTTP/2 may split the cookies over several headers.
        headers[name] = b"%b; %b" % (headers[name], value) if name in headers else value

    def header(name: str) -> str:
        return headers.get(name.encode(), b"").decode("latin-1")

    raw_path, client = scope.get("raw_path"), scope.get("client")
    return Incoming(
        scope.get("method", "CONNECT"),
        scope.get("scheme", "http"),
        header("host"),
        raw_path.decode("latin-1") if raw_path else quote(scope["path"]),
        scope["query_string"].decode("latin-1"),
        header,
        client[0] if client else "",
    )


def _encoded(headers: Iterable[Header]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def _setting(cookies: Sequence[str], send: Send) -> Send:
    async def send_with_cookies(message: MutableMapping[str, Any]) -> None:
        if message["type"] in _STARTS:
            own = message.get("headers") or ()
            headers = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in own)
            message = {**message, "headers": _encoded(with_cookies(headers, cookies))}
        await send(message)

    return send_with_cookies


async def _turn_away(scope: Scope, send: Send, reply: Reply) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
        return
    headers = _encoded([*reply.headers, ("content-length", str(len(reply.body)))])
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
