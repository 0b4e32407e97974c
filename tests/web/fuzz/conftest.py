import os

import pytest


@pytest.fixture
def rounds():
    """Multiplies each fuzzer's work. `FUZZ_ROUNDS=100` makes a long run."""
    return int(os.environ.get("FUZZ_ROUNDS", 1))


def pytest_collection_modifyitems(items):
    if "FUZZ_ROUNDS" in os.environ:
        for item in items:
            item.add_marker(pytest.mark.timeout(180 * int(os.environ["FUZZ_ROUNDS"])))
