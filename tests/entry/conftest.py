import pytest

from tests.support.identity_host import IdentityHost


@pytest.fixture
def host():
    with IdentityHost() as host:
        yield host
