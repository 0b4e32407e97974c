import pytest

from tests.integrations.proxies import UnmodifiedSite
from tests.integrations.relay import Relay
from tests.integrations.room import Room, new_client
from tests.integrations.servers import serving
from tests.support.stores import free_port


@pytest.fixture(scope="session")
def room(deployment, service):
    """One tenant for all, since a site is started once and keeps its queue."""
    with Room(service.url, deployment.create_tenant()) as room:
        yield room


@pytest.fixture(scope="session")
def second_room(deployment, service):
    with Room(service.url, deployment.create_tenant()) as room:
        yield room


@pytest.fixture(scope="module")
def shared_relay(service):
    with Relay(service.url) as relay:
        yield relay


@pytest.fixture
def relay(shared_relay):
    shared_relay.reset()
    yield shared_relay
    shared_relay.reset()


@pytest.fixture(scope="module")
def unmodified_site():
    with serving(UnmodifiedSite, free_port()) as url:
        yield url


@pytest.fixture(scope="session")
def site_key(room):
    return room.call("POST", "/keys", {"kind": "site"})["key"]


@pytest.fixture
def proxy(room):
    """Asks the gate, as a proxy would."""
    with new_client(room.url) as client:
        yield client
