import pytest

from tests.admin.untended import untended_deployment
from tests.support.api import Api
from waiting_room.services import open_services


@pytest.fixture(scope="session")
def untended(new_folder, postgres):
    with untended_deployment(new_folder, postgres) as deployment:
        yield deployment


@pytest.fixture
async def untended_api(untended):
    async with Api(untended.url, untended.create_tenant()) as client:
        yield client


@pytest.fixture
async def untended_services(untended):
    async with open_services(untended.settings) as services:
        yield services
