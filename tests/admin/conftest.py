import pytest

from tests.support.api import Api
from tests.support.deployment import Deployment
from tests.support.stores import ValkeyServer
from waiting_room.services import open_services


@pytest.fixture(scope="session")
def untended(new_folder, postgres):
    """A service with no maintenance and no dispatchers, so that a test decides what happens when.

    After a crash, its `.valkey` has what it had at the last SAVE.
    """
    with ValkeyServer(new_folder(), "--appendonly", "no") as valkey:
        deployment = Deployment(new_folder(), valkey.url, postgres.create_database())
        with deployment.instance(role="api,gateway") as instance:
            deployment.valkey, deployment.url = valkey, instance.url
            yield deployment
    assert "Traceback" not in instance.log, instance.log


@pytest.fixture
async def untended_api(untended):
    async with Api(untended.url, untended.create_tenant()) as client:
        yield client


@pytest.fixture
async def untended_services(untended):
    async with open_services(untended.settings) as services:
        yield services
