import pytest

pytest.register_assert_rewrite("tests.topologies.sale")

from tests.topologies.certificates import Certificates  # noqa: E402


@pytest.fixture(scope="session")
def tls(new_folder):
    return Certificates(new_folder())
