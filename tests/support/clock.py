"""A wall clock that a test can step, for the servers started on it.

    clock = SteppedClock(folder)
    with ValkeyServer(folder, clock=clock) as valkey:
        clock.step(3600)

libfaketime does the work. The monotonic clock is left alone, as a real step leaves it.
"""

import time
from pathlib import Path

import pytest


def _library():
    for pattern in ("lib*/faketime", "lib/*/faketime", "local/lib/faketime"):
        for path in Path("/usr").glob(f"{pattern}/libfaketime.so.1"):
            return path
    pytest.skip("libfaketime is not installed")


class SteppedClock:
    def __init__(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self._file = Path(folder).absolute() / "clock-offset"
        self.environment = {
            "LD_PRELOAD": str(_library()),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        """Puts any program on this clock."""
        self.set(0)

    def set(self, offset_seconds):
        """From now on the clock is this far ahead of the real one."""
        self.offset_seconds = offset_seconds
        # Renamed into place, so that no reading meets half a file.
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset_seconds:+.3f}\n")
        draft.replace(self._file)
        time.sleep(0.002)  # Valkey looks at the wall clock once a millisecond.

    def step(self, seconds):
        self.set(self.offset_seconds + seconds)

    def command(self, words):
        """The command line that runs `words` on this clock."""
        return ["env", *(f"{name}={value}" for name, value in self.environment.items()), *words]
