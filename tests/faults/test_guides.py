"""The pages on guarantees and security name only tests that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "folder"), [("guarantees.md", "tests/faults"), ("security.md", "tests")]
)
def test_the_tests_that_a_page_names_exist(page, folder):
    names = re.findall(r"`([\w/]*test_\w+\.py)`", (ROOT / "docs" / page).read_text())
    assert names
    for name in names:
        assert (ROOT / ("" if name.startswith("tests/") else folder) / name).exists()
