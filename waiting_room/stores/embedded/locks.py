"""File locks. The kernel frees them however their holders end, so none is ever stale."""

import fcntl
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from waiting_room.errors import SetupError

POLL_SECONDS = 0.02


def wait_until(condition: Callable[[], object], seconds: float, awaited: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SetupError(f"Gave up after {seconds:g} s of waiting for {awaited}")
        time.sleep(POLL_SECONDS)


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The lock lasts until the file is closed, here and in every process that inherited it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def lock(path: Path, seconds: float, *, shared: bool = False) -> BinaryIO:
    deadline = time.monotonic() + seconds
    while (file := try_lock(path, shared=shared)) is None:
        if time.monotonic() > deadline:
            raise SetupError(f"Another process still holds {path} after {seconds:g} s")
        time.sleep(POLL_SECONDS)
    return file


def is_free(path: Path, *, shared: bool = False) -> bool:
    """Whether the lock could be taken now."""
    if (file := try_lock(path, shared=shared)) is None:
        return False
    file.close()
    return True
