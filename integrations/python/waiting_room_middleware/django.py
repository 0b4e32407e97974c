"""A view decorator, for pins that need `request.user` or the URL's arguments."""

from collections.abc import Callable, Sequence
from functools import wraps
from http.cookies import SimpleCookie
from typing import Any, Unpack

from asgiref.sync import iscoroutinefunction
from django.http import HttpResponse  # type: ignore[import-untyped]

from .answers import Reply
from .gate import Incoming
from .guard import SESSION_KEY, Guard, Options
from .replies import CACHING, UNSHARED
from .wsgi import incoming_of

View = Callable[..., Any]


def require_session(**options: Unpack[Options]) -> Callable[[View], View]:
    """Leaves the session in `request.META["waiting_room"]`."""
    guard = Guard(**options)

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Any, *args: Any, **kwargs: Any) -> Any:
            outcome = guard.check(_incoming(request), request)
            if isinstance(outcome, Reply):
                return _response(outcome)
            request.META[SESSION_KEY] = outcome.session
            return _admitted(view(request, *args, **kwargs), outcome.cookies)

        @wraps(view)
        async def guarded_async(request: Any, *args: Any, **kwargs: Any) -> Any:
            outcome = await guard.check_async(_incoming(request), request)
            if isinstance(outcome, Reply):
                return _response(outcome)
            request.META[SESSION_KEY] = outcome.session
            return _admitted(await view(request, *args, **kwargs), outcome.cookies)

        return guarded_async if iscoroutinefunction(view) else guarded

    return decorate


def _incoming(request: Any) -> Incoming:
    return incoming_of(request.META, request.scheme, request.get_host(), request.path)


def _response(reply: Reply) -> Any:
    headers = {name: value for name, value in reply.headers if name != "set-cookie"}
    response = HttpResponse(reply.body, status=reply.status, headers=headers)
    _set_cookies(response, [value for name, value in reply.headers if name == "set-cookie"])
    return response


def _admitted(response: Any, cookies: Sequence[str]) -> Any:
    if cookies:
        for name in list(filter(CACHING.fullmatch, response.headers)):
            del response[name]
        for name, value in UNSHARED.items():
            response[name] = value
        _set_cookies(response, cookies)
    return response


def _set_cookies(response: Any, cookies: Sequence[str]) -> None:
    for cookie in cookies:
        for name, morsel in SimpleCookie(cookie).items():
            # One name may come twice, with and without a domain.
            response.cookies[cookie if name in response.cookies else name] = morsel
