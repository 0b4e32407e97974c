"""The service's own time, which every script is given in place of Valkey's clock.

Processes share it as an offset from Valkey's clock, and carry it between heartbeats on their
monotonic clocks. So they see Valkey's clock step, and change the offset to cancel the step.

That *steady* time never jumps. Only when Valkey and this machine have long agreed that it is wrong
does the service's time jump towards theirs, and each queue then moves its deadlines along.
"""

import time
from typing import NamedTuple

TOLERANCE_US = 250_000
"""Less than this is drift, and is followed."""
RECENT_US = 1_000_000
"""Two heartbeats."""
JUMP_AFTER_US = 30_000_000


class Setting(NamedTuple):
    """What the processes share. Times are in microseconds."""

    origin: int
    """The steady time at which it began. It begins anew only if no process remembers it."""
    version: int
    offset: int = 0
    """Steady time minus Valkey's."""
    jumps: int = 0
    jumped: int = 0
    """The service's time minus steady time."""


class Reading(NamedTuple):
    """What a heartbeat found in Valkey."""

    valkey_us: int
    setting: Setting | None
    last_us: int
    """The latest steady time that a process has reported."""
    host_offset: int
    """Steady time minus the wall clock of that process's machine."""
    third_ahead: int | None = None
    """A third clock minus this machine's."""


def monotonic_us() -> int:
    return time.monotonic_ns() // 1000


def wall_us() -> int:
    return time.time_ns() // 1000


class Clock:
    def __init__(self) -> None:
        self.setting: Setting | None = None
        """None until the first heartbeat. The time is not known before it."""
        self._ahead_of_monotonic = 0
        self._max_lag = 0
        """How far a slow reply may have left this process behind."""
        self._wrong_since: int | None = None

    def steady_us(self) -> int:
        return monotonic_us() + self._ahead_of_monotonic

    def take(self, reading: Reading, round_trip_us: int) -> Setting | None:
        """Follows a reading. If the shared setting must change first, returns the new one."""
        shared, valkey_us = reading.setting, reading.valkey_us
        if self.setting and not self._gives_way_to(reading):
            now = self.steady_us()
            earliest, latest = now - round_trip_us, now + self._max_lag
            wanted = shared if shared and self._is_current(shared) else self.setting
        else:
            earliest = latest = _time_after_a_gap(reading)
            wanted = shared or Setting(origin=latest, version=0)

        for offset in (wanted.offset, -wanted.jumped):
            if earliest - TOLERANCE_US <= valkey_us + offset <= latest + TOLERANCE_US:
                break
        else:
            offset = earliest - valkey_us
        wanted = wanted._replace(offset=offset)
        if wanted == shared:
            self._follow(shared, valkey_us + offset, round_trip_us)
            wanted = self._jump_if_due(shared)
        if wanted == shared:
            return None
        return wanted._replace(version=max(wanted.version, shared.version if shared else 0) + 1)

    def _is_current(self, shared: Setting) -> bool:
        """Valkey may have been rolled back, or emptied and then met by a new process."""
        own = self.setting
        return own is not None and own.origin == shared.origin and own.version <= shared.version

    def _gives_way_to(self, reading: Reading) -> bool:
        own, shared, now = self.setting, reading.setting, self.steady_us()
        if not own or not shared:
            return False
        if shared.origin != own.origin:
            return reading.last_us - shared.origin > now - own.origin  # The older one wins.
        # A monotonic clock stands still while its machine is suspended, so the later time wins.
        lead = reading.valkey_us + shared.offset - now
        was_just_set = shared.version > own.version and 0 < lead < 3 * TOLERANCE_US
        return was_just_set or reading.last_us > now + self._max_lag + TOLERANCE_US

    def _follow(self, shared: Setting, steady_us: int, round_trip_us: int) -> None:
        """Valkey read its clock during the round trip. A slow one is no reason to move ours."""
        least = steady_us - monotonic_us()
        ahead = self._ahead_of_monotonic if self.setting else least
        self._ahead_of_monotonic = min(max(ahead, least), least + round_trip_us)
        lag = least + round_trip_us - self._ahead_of_monotonic
        self._max_lag = min(lag, self._max_lag) if self.setting else lag
        self.setting = shared

    def _jump_if_due(self, shared: Setting) -> Setting:
        now = self.steady_us()
        errors = (0, -shared.offset - shared.jumped, wall_us() - now - shared.jumped)
        error = sorted(errors)[1]  # As far as both of the other clocks agree.
        if abs(error) <= TOLERANCE_US:
            self._wrong_since = None
        elif self._wrong_since is None:
            self._wrong_since = now
        elif now - self._wrong_since >= JUMP_AFTER_US:
            self._wrong_since = None
            if abs(errors[1] - error) <= TOLERANCE_US:
                error = errors[1]
            return shared._replace(jumps=shared.jumps + 1, jumped=shared.jumped + error)
        return shared


def _possible_times(reading: Reading) -> list[int]:
    """The steady time by Valkey's clock and by this machine's, after a gap in the heartbeats."""
    if reading.setting is None:
        return [reading.valkey_us, wall_us()]
    by_valkey = reading.valkey_us + reading.setting.offset
    if -TOLERANCE_US <= by_valkey - reading.last_us <= RECENT_US:
        return [by_valkey]
    times = (by_valkey, wall_us() + reading.host_offset)
    return sorted(each for each in times if each >= reading.last_us) or [reading.last_us]


def is_in_doubt(reading: Reading) -> bool:
    times = _possible_times(reading)
    return max(times) - min(times) > RECENT_US


def _time_after_a_gap(reading: Reading) -> int:
    """With no third clock to decide: the time that ends less, or on a first start Valkey's."""
    times, shared = _possible_times(reading), reading.setting
    if not is_in_doubt(reading):
        by_valkey = reading.valkey_us + (shared.offset if shared else 0)
        return by_valkey if by_valkey in times else times[0]
    if reading.third_ahead is None:
        return times[0]
    third = wall_us() + reading.third_ahead - (shared.jumped if shared else 0)
    return min(times, key=lambda each: abs(each - third))
