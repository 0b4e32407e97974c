"""Here `api` speaks to a rig that the tests of one file share, and break in turn."""

import pytest

pytest.register_assert_rewrite("tests.faults.rig")

from tests.faults.rig import Rig  # noqa: E402
from tests.support.api import Api  # noqa: E402


@pytest.fixture(scope="module")
def rig(new_folder, request):
    with Rig(new_folder(), **getattr(request.module, "SETTINGS", {})) as rig:
        yield rig
    assert "Traceback" not in rig.instance.log, rig.instance.log


@pytest.fixture
async def api(rig):
    await rig.until_next_heartbeat()
    async with Api(rig.instance.url, rig.deployment.create_tenant()) as client:
        yield client
    rig.proxy.mend()
