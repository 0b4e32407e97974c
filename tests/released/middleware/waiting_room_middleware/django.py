"""A view decorator, for pins that need `request.user` or the URL's arguments."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Unpack

from asgiref.sync import iscoroutinefunction
from django.http import HttpResponse  # type: ignore[import-untyped]

from waiting_room_middleware.guard import SESSION_KEY, Guard, Options
from waiting_room_middleware.rules import Reply
from waiting_room_middleware.visit import Visit
from waiting_room_middleware.wsgi import visit_of

View = Callable[..., Any]


def require_session(**options: Unpack[Options]) -> Callable[[View], View]:
    """Leaves the session in `request.META["waiting_room"]`."""
    guard = Guard(**options)

    def visit(request: Any) -> Visit:
        origin = guard.origin(request.scheme, request.get_host())
        return visit_of(request.META, origin, request.path)

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Any, *args: Any, **kwargs: Any) -> Any:
            outcome = guard.check(visit(request), request)
            if isinstance(outcome, Reply):
                return _response(outcome)
            request.META[SESSION_KEY] = outcome
            return view(request, *args, **kwargs)

        @wraps(view)
        async def guarded_async(request: Any, *args: Any, **kwargs: Any) -> Any:
            outcome = await guard.check_async(visit(request), request)
            if isinstance(outcome, Reply):
                return _response(outcome)
            request.META[SESSION_KEY] = outcome
            return await view(request, *args, **kwargs)

        return guarded_async if iscoroutinefunction(view) else guarded

    return decorate


def _response(reply: Reply) -> Any:
    return HttpResponse(reply.body, status=reply.status, headers=reply.headers)
