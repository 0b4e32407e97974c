import pytest

from tests.support.providers import Apns, Fcm
from tests.support.receiver import Receiver


@pytest.fixture
async def fcm():
    async with Fcm() as server:
        yield server


@pytest.fixture
async def apns():
    async with Apns() as server:
        yield server


@pytest.fixture
async def receiver():
    async with Receiver() as server:
        yield server
