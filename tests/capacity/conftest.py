import pytest

from tests.capacity.rig import Rig
from tests.support.stores import ValkeyServer


@pytest.fixture(scope="package")
def valkey_url(new_folder):
    with ValkeyServer(new_folder(), "--appendonly", "no") as valkey:
        yield valkey.url


@pytest.fixture
async def rig(valkey_url):
    rig = Rig(valkey_url)
    yield rig
    await rig.valkey.close()
