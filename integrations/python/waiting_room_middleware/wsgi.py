"""`RequireSession` for Django, Flask and any other WSGI application."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, Unpack
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from .answers import Header, Reply
from .gate import Incoming
from .guard import SESSION_KEY, Guard, Options
from .paths import Paths
from .replies import with_cookies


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
            scheme, host = environ["wsgi.url_scheme"], environ.get("HTTP_HOST", "")
            outcome = self._guard.check(incoming_of(environ, scheme, host, root + path), environ)
            if isinstance(outcome, Reply):
                start_response(
                    f"{outcome.status} {HTTPStatus(outcome.status).phrase}",
                    [*outcome.headers, ("content-length", str(len(outcome.body)))],
                )
                return [] if environ["REQUEST_METHOD"] == "HEAD" else [outcome.body]
            environ[SESSION_KEY] = outcome.session
            if outcome.cookies:
                start_response = _setting(outcome.cookies, start_response)
        return self.app(environ, start_response)


def _setting(cookies: Sequence[str], start_response: StartResponse) -> Callable[..., Any]:
    def start_with_cookies(status: str, headers: list[Header], exc_info: Any = None) -> Any:
        return start_response(status, with_cookies(headers, cookies), exc_info)

    return start_with_cookies


def incoming_of(environ: Mapping[str, Any], scheme: str, host: str, decoded_path: str) -> Incoming:
    def header(name: str) -> str:
        key = name.upper().replace("-", "_")
        value: str = environ.get(key if key.startswith("CONTENT_") else f"HTTP_{key}", "")
        # wsgiref, and so Django's own server, gives this type to a request with none.
        return "" if value == "text/plain" and key == "CONTENT_TYPE" else value

    return Incoming(
        environ["REQUEST_METHOD"],
        scheme,
        host,
        quote(decoded_path, safe="/:@!$&'()*+,;="),
        environ.get("QUERY_STRING", ""),
        header,
        environ.get("REMOTE_ADDR", ""),
    )
