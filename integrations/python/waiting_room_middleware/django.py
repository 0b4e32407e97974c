"""A view decorator, for pins that need `request.user` or the URL's arguments."""

from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, Unpack

from django.http import HttpResponse  # type: ignore[import-untyped]

from waiting_room_middleware.guard import SESSION_KEY, Guard, Options
from waiting_room_middleware.rules import Reply
from waiting_room_middleware.wsgi import visit_of

View = Callable[..., Any]


def require_session(**options: Unpack[Options]) -> Callable[[View], View]:
    """Leaves the session in `request.META["waiting_room"]`."""
    guard = Guard(**options)

    def decorate(view: View) -> View:
        if iscoroutinefunction(view):
            raise TypeError("guard async views with waiting_room_middleware.asgi.RequireSession")

        @wraps(view)
        def guarded(request: Any, *args: Any, **kwargs: Any) -> Any:
            origin = guard.origin(request.scheme, request.get_host())
            outcome = guard.check(visit_of(request.META, origin, request.path), request)
            if isinstance(outcome, Reply):
                return HttpResponse(outcome.body, status=outcome.status, headers=outcome.headers)
            request.META[SESSION_KEY] = outcome
            return view(request, *args, **kwargs)

        return guarded

    return decorate
