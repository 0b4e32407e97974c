"""A view decorator, for pins that need the signed-in user or the URL's arguments."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Unpack

from flask import Response, current_app, request

from waiting_room_middleware.guard import SESSION_KEY, Guard, Options
from waiting_room_middleware.rules import Reply
from waiting_room_middleware.wsgi import visit_of

View = Callable[..., Any]


def require_session(**options: Unpack[Options]) -> Callable[[View], View]:
    """Leaves the session in `request.environ["waiting_room"]`."""
    guard = Guard(**options)

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            origin = guard.origin(request.scheme, request.host)
            path = request.root_path + request.path
            outcome = guard.check(visit_of(request.environ, origin, path), request)
            if isinstance(outcome, Reply):
                return Response(outcome.body, outcome.status, outcome.headers)
            request.environ[SESSION_KEY] = outcome
            return current_app.ensure_sync(view)(*args, **kwargs)

        return guarded

    return decorate
