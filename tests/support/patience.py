"""Lengthens the service's deadlines, so that a busy machine fails no test that is not about one.

Each test runs so, with the instances and commands that it starts, unless it is marked
`real_deadlines`. As a program, this file is `waiting-room` with the longer deadlines.
"""

import asyncio
import sys
from functools import wraps

from waiting_room.capacity import batching, scripts
from waiting_room.stores.postgres import database

PROGRAM = [sys.executable, "-P", __file__]
SECONDS = 25
"""Less than a test's client waits, so that a store that hangs still shows as a 503."""
WAITING_FOR_A_STORE = (
    "waiting_room.capacity.heartbeat",
    "waiting_room.dispatchers.ledger",
    "waiting_room.queues.",
    "waiting_room.runtime.metrics.stores",
    "waiting_room.stores.postgres.database",
    "waiting_room.stores.valkey.client",
)
REAL_GAP = "HEARTBEAT_GAP_MS = 3000"
assert REAL_GAP in scripts.CLOCK

is_on = False
_real_timeout, _real_load = asyncio.timeout, scripts._load


def _timeout(delay):
    # By the caller, since most deadlines are default arguments, fixed when their module loads.
    if delay and sys._getframe(1).f_globals["__name__"].startswith(WAITING_FOR_A_STORE):
        delay = max(delay, SECONDS)
    return _real_timeout(delay)


@wraps(_real_load.__wrapped__)
def _load(name, clock, may_fill_memory):
    if clock is scripts.CLOCK:
        clock = clock.replace(REAL_GAP, f"HEARTBEAT_GAP_MS = {SECONDS * 1000}")
    return _real_load(name, clock, may_fill_memory)


def lengthen_deadlines(patch):
    """`patch` is `setattr`, or one that can be undone."""
    patch(asyncio, "timeout", _timeout)
    patch(scripts, "_load", _load)
    patch(batching, "DEADLINE_SECONDS", SECONDS)
    patch(database, "TIMEOUT_SECONDS", SECONDS)
    patch(sys.modules[__name__], "is_on", True)


if __name__ == "__main__":
    from waiting_room_admin.cli import main

    lengthen_deadlines(setattr)
    main()
