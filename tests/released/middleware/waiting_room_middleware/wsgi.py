"""`RequireSession` for Django, Flask and any other WSGI application."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any, Unpack
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waiting_room_middleware.guard import SESSION_KEY, Guard, Options
from waiting_room_middleware.paths import Paths
from waiting_room_middleware.rules import Reply
from waiting_room_middleware.visit import Visit


class RequireSession:
    """Guards `paths`, and leaves the session in `environ["waiting_room"]`."""

    def __init__(
        self, app: WSGIApplication, *, paths: str | Iterable[str] = "/", **options: Unpack[Options]
    ) -> None:
        self.app = app
        self._paths = Paths(paths)
        self._guard = Guard(**options)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # WSGI gives a path as one character a byte.
        root, path = (
            environ.get(name, "").encode("latin-1").decode(errors="replace")
            for name in ("SCRIPT_NAME", "PATH_INFO")
        )
        if path in self._paths or root + path in self._paths:
            origin = self._guard.origin(environ["wsgi.url_scheme"], environ.get("HTTP_HOST", ""))
            outcome = self._guard.check(visit_of(environ, origin, root + path), environ)
            if isinstance(outcome, Reply):
                start_response(
                    f"{outcome.status} {HTTPStatus(outcome.status).phrase}",
                    [*outcome.headers.items(), ("content-length", str(len(outcome.body)))],
                )
                return [] if environ["REQUEST_METHOD"] == "HEAD" else [outcome.body]
            environ[SESSION_KEY] = outcome
        return self.app(environ, start_response)


def visit_of(environ: Mapping[str, Any], origin: str, decoded_path: str) -> Visit:
    return Visit(
        environ["REQUEST_METHOD"],
        origin,
        quote(decoded_path, safe="/:@!$&'()*+,;="),
        environ.get("QUERY_STRING", ""),
        environ.get("HTTP_X_SESSION_TOKEN", ""),
        environ.get("HTTP_COOKIE", ""),
        environ.get("HTTP_ACCEPT", ""),
    )
