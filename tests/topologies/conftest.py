import pytest

from tests.topologies.certificates import Certificates


@pytest.fixture(scope="session")
def tls(new_folder):
    return Certificates(new_folder())
