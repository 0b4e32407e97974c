import pytest

from support.mail import MailServer
from support.providers import Apns, Fcm
from support.receiver import Receiver
from support.web_push import PushService
from tests.dispatchers.dispatching import Dispatch
from tests.support.deployment import Deployment
from tests.support.stores import ValkeyServer
from waiting_room.dispatchers.ledger import Ledger
from waiting_room.services import open_services


@pytest.fixture
async def fcm():
    async with Fcm() as server:
        yield server


@pytest.fixture
async def apns():
    async with Apns() as server:
        yield server


@pytest.fixture
async def push_service():
    async with PushService() as server:
        yield server


@pytest.fixture
async def smtp():
    async with MailServer() as server:
        yield server


@pytest.fixture
async def receiver():
    async with Receiver() as server:
        yield server


@pytest.fixture(scope="session")
def deployment(new_folder, postgres):
    """Apart from the shared one, whose dispatchers would call the real providers."""
    with ValkeyServer(new_folder()) as valkey:
        yield Deployment(new_folder(), valkey.url, postgres.create_database(), is_shared=True)


@pytest.fixture(scope="session")
def service(deployment):
    """Has no dispatchers: each test starts its own, so deliveries wait until it does."""
    with deployment.instance(role="api,gateway,maintenance") as instance:
        yield instance
    assert "Traceback" not in instance.log, instance.log


@pytest.fixture
async def services(deployment, service):
    async with open_services(deployment.settings) as opened:
        yield opened


@pytest.fixture
async def ledger(services):
    ledger = Ledger(services.database)
    yield ledger
    ledger.close()


@pytest.fixture
async def dispatch(deployment, services, fcm, apns):
    dispatch = Dispatch(deployment, services, fcm.settings | apns.settings)
    await dispatch.forget_earlier_tests()
    yield dispatch
    await dispatch.close()
