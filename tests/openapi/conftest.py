"""The service of the notification tests: it has no dispatchers, so it sends nothing by itself."""

import httpx
import pytest

from tests.notifications.conftest import (  # noqa: F401
    apns,
    deployment,
    dispatch,
    fcm,
    receiver,
    service,
    services,
)


@pytest.fixture(scope="session")
def document(service):  # noqa: F811
    return httpx.get(f"{service.url}/openapi.json", trust_env=False, timeout=30).json()
