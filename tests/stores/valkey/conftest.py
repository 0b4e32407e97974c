import pytest

from tests.stores.valkey.certificates import Certificates


@pytest.fixture(scope="session")
def tls(new_folder):
    return Certificates(new_folder())
