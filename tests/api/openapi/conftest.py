"""A service that sends nothing by itself, and knows no address outside this machine."""

import socket

import pytest

from tests.api.openapi.documents import served_routes
from tests.dispatchers.conftest import (  # noqa: F401
    apns,
    deployment,
    dispatch,
    fcm,
    receiver,
    services,
)
from waiting_room.api.openapi.document import build_document


@pytest.fixture(scope="session")
def dead_end():
    """A loopback address that refuses every connection. It is held, so nobody else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def service(deployment, dead_end):  # noqa: F811
    providers = dict.fromkeys(("fcm_url", "fcm_token_url", "apns_url"), f"https://{dead_end}")
    with deployment.instance(role="api,gateway,maintenance", **providers) as instance:
        yield instance
    assert "Traceback" not in instance.log, instance.log


@pytest.fixture(scope="session")
def document():
    return build_document(served_routes())
