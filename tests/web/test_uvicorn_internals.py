"""These fail when a new uvicorn moves something that `web/fast` overrides or sets."""

import inspect

import pytest
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

OVERRIDDEN = {
    "_should_upgrade": [],
    "_start_asgi_task": ["cycle", "app"],
    "handle_websocket_upgrade": [],
    "on_response_complete": [],
    "send_400_response": ["msg"],
}
CYCLE_FIELDS = {
    "disconnected",
    "keep_alive",
    "message_event",
    "more_body",
    "response_complete",
    "response_started",
    "scope",
    "transport",
    "waiting_for_100_continue",
}


def names_in(cls):
    methods = filter(inspect.isfunction, vars(cls).values())
    return {name for method in methods for name in method.__code__.co_names}


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_uvicorn_still_has_and_uses_each_method(name):
    parameters = inspect.signature(getattr(HttpToolsProtocol, name)).parameters
    assert list(parameters) == ["self", *OVERRIDDEN[name]]
    assert name in names_in(HttpToolsProtocol)


def test_uvicorn_still_keeps_its_state_under_the_same_names():
    assert CYCLE_FIELDS - names_in(RequestResponseCycle) == set()
    assert {"cycle", "flow", "parser", "pipeline", "tasks"} - names_in(HttpToolsProtocol) == set()
