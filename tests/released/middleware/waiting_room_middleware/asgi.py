"""`RequireSession` for Starlette, FastAPI and any other ASGI application."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any, Unpack
from urllib.parse import quote

from waiting_room_middleware.guard import SESSION_KEY, Guard, Options
from waiting_room_middleware.paths import Paths
from waiting_room_middleware.rules import Reply
from waiting_room_middleware.visit import Visit, picked_headers

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

_HEADERS = frozenset([b"host", b"x-session-token", b"cookie", b"accept"])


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
            outcome = await self._guard.check_async(self._visit(scope), scope)
            if isinstance(outcome, Reply):
                await _turn_away(scope, send, outcome)
                return
            scope[SESSION_KEY] = outcome
        await self.app(scope, receive, send)

    def _covers(self, scope: Scope) -> bool:
        path = scope["path"]
        return path in self._paths or path.removeprefix(scope.get("root_path", "")) in self._paths

    def _visit(self, scope: Scope) -> Visit:
        headers = picked_headers(scope["headers"], _HEADERS)
        raw_path = scope.get("raw_path")
        return Visit(
            scope.get("method", "CONNECT"),
            self._guard.origin(scope.get("scheme", "http"), headers.get(b"host", "")),
            raw_path.decode("latin-1") if raw_path else quote(scope["path"]),
            scope["query_string"].decode("latin-1"),
            headers.get(b"x-session-token", ""),
            headers.get(b"cookie", ""),
            headers.get(b"accept", ""),
        )


async def _turn_away(scope: Scope, send: Send, reply: Reply) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
        return
    headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    headers.append((b"content-length", b"%d" % len(reply.body)))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
