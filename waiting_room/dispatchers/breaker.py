"""Rests the destinations that keep failing.

A resting destination gets only a probe now and then. Its other deliveries wait with their attempts
unspent, so resting can only lengthen the time for which they are retried.
"""

import time
from collections import Counter
from dataclasses import dataclass

FAILURES_BEFORE_REST = 100
"""In a row. So many that a receiver which rejects only some events is not taken for dead. A
tenant's failing destinations count together, so having many of them buys no more attempts."""
MIN_OWN_FAILURES = 5
MAX_PROBE_SECONDS = 2
FORGET_SECONDS = 300


@dataclass
class _Streak:
    tenant_id: str
    failures: int
    tried_at: float


class Breaker:
    def __init__(self, first_retry_seconds: float) -> None:
        self._probe_seconds = min(first_retry_seconds, MAX_PROBE_SECONDS)
        self._streaks: dict[str, _Streak] = {}

    def started(self, destination: str) -> None:
        if streak := self._streaks.get(destination):
            streak.tried_at = time.monotonic()

    def ended(self, tenant_id: str, destination: str, has_failed: bool) -> None:
        if has_failed:
            self._streaks.setdefault(
                destination, _Streak(tenant_id, 0, time.monotonic())
            ).failures += 1
        else:
            self._streaks.pop(destination, None)

    def resting(self) -> tuple[list[str], list[str]]:
        """Those to leave alone, and those that are due a probe."""
        left_alone: list[str] = []
        to_probe: list[str] = []
        now = time.monotonic()
        failures: Counter[str] = Counter()
        for streak in self._streaks.values():
            failures[streak.tenant_id] += streak.failures
        for destination, streak in list(self._streaks.items()):
            quiet_seconds = now - streak.tried_at
            if quiet_seconds > FORGET_SECONDS:
                del self._streaks[destination]
            elif (
                streak.failures >= MIN_OWN_FAILURES
                and failures[streak.tenant_id] >= FAILURES_BEFORE_REST
            ):
                (left_alone if quiet_seconds < self._probe_seconds else to_probe).append(
                    destination
                )
        return left_alone, to_probe
