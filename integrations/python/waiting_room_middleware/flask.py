"""A view decorator, for pins that need the signed-in user or the URL's arguments."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Unpack

from flask import Response, current_app, request, request_finished
from werkzeug.datastructures import Headers

from .answers import Reply
from .guard import SESSION_KEY, Guard, Options
from .replies import with_cookies
from .wsgi import incoming_of

_COOKIES_KEY = "waiting_room.cookies"
View = Callable[..., Any]


def require_session(**options: Unpack[Options]) -> Callable[[View], View]:
    """Leaves the session in `request.environ["waiting_room"]`."""
    guard = Guard(**options)

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            path = request.root_path + request.path
            incoming = incoming_of(request.environ, request.scheme, request.host, path)
            outcome = guard.check(incoming, request)
            if isinstance(outcome, Reply):
                return Response(outcome.body, outcome.status, outcome.headers)
            request.environ[SESSION_KEY] = outcome.session
            request.environ.setdefault(_COOKIES_KEY, []).extend(outcome.cookies)
            return current_app.ensure_sync(view)(*args, **kwargs)

        return guarded

    return decorate


# The signal comes after the error handlers and `after_request`, which may set Cache-Control.
@request_finished.connect
def _set_cookies(_app: object, response: Response, **_: object) -> None:
    if cookies := request.environ.get(_COOKIES_KEY):
        response.headers = Headers(with_cookies(response.headers, cookies))
