"""Which tests are slow, and which keep the service's real deadlines.

A path is a folder, a file or a test, and covers all that starts with it. A test may also carry
either mark itself.
"""

SLOW_FIXTURES = {"browser"}
SLOW = (
    "tests/faults/",
    "tests/packaging/",
)
REAL_DEADLINES = (
    "tests/admin/console/test_outages.py",
    "tests/admin/console/test_sign_out.py",
    "tests/capacity/test_batching.py",
    "tests/faults/",
    "tests/page/test_outages.py",
    "tests/stores/valkey/",
)


def mark(item):
    if item.nodeid.startswith(SLOW) or SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")
    if item.nodeid.startswith(REAL_DEADLINES):
        item.add_marker("real_deadlines")
