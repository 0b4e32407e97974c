"""Sums a batch of records up, so that no chart or report ever has to scan history."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import orjson
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.capacity.codec import INDEX, Record
from waiting_room.history.estimates import tallies_of
from waiting_room.history.rollup_tables import (
    ALL_TIME,
    COARSE_SECONDS,
    FINE_KEPT_DAYS,
    FINE_SECONDS,
)
from waiting_room.history.sql import SQL
from waiting_room.model.ticket import LIVE_STATUSES, TicketStatus

JOINED_AT, ADMITTED_AT = INDEX["joined_at"], INDEX["admitted_at"]
STATUS, REASON = INDEX["status"], INDEX["reason"]
FINE_MS = FINE_SECONDS * 1000
WAIT = "wait"
_ENDS = {f"ticket.{status}" for status in get_args(TicketStatus) if status not in LIVE_STATUSES}
# Below which wait, in seconds, the ranges have which width. Each is at most 5% of its start.
_WAIT_WIDTHS = ((120, 1), (600, 5), (1800, 30), (7200, 60), (36_000, 300))
_WIDEST = 1800


def wait_range_start(seconds: int) -> int:
    width = next((width for below, width in _WAIT_WIDTHS if seconds < below), _WIDEST)
    return seconds - seconds % width


@dataclass(slots=True)
class _Interval:
    """`waiting`, `active` and their peaks count from where the queue stood before the batch."""

    first_ms: int
    last_ms: int
    waiting: int
    active: int
    peak_waiting: int
    peak_active: int
    has_capacity: bool
    """False until a record of the batch names one. The queue's earlier capacity then holds."""
    capacity: int | None
    joined: int = 0
    admitted: int = 0
    left_line: int = 0
    sessions_ended: int = 0
    completed: int = 0
    no_shows: int = 0
    wait_ms: int = 0
    longest_wait_ms: int = 0
    session_ms: int = 0


class Rollup:
    def __init__(self) -> None:
        self._intervals: list[_Interval] = []
        self._ends_at_ms = 0
        self._wait_seconds: list[int] = []
        self._outcomes: list[tuple[str, str]] = []
        self._estimates: Counter[tuple[str, str]] = Counter()

    def add(self, at_ms: int, records: list[Record]) -> None:
        """Takes the records of one script call. This runs for every event, so it calls little."""
        if at_ms >= self._ends_at_ms:
            self._begin_interval(at_ms)
        interval = self._intervals[-1]
        for record in records:
            kind, fields = record.kind, record.fields
            if kind == "ticket.joined":
                interval.joined += 1
                interval.waiting += 1
            elif kind == "ticket.admitted":
                interval.admitted += 1
                interval.waiting -= 1
                interval.active += 1
                wait_ms = max(0, at_ms - fields[JOINED_AT])
                interval.wait_ms += wait_ms
                if wait_ms > interval.longest_wait_ms:
                    interval.longest_wait_ms = wait_ms
                self._wait_seconds.append(wait_ms // 1000)
                if record.detail and (told := record.detail.get("told")):
                    self._estimates.update(dict.fromkeys(tallies_of(told), told["visitors"]))
            elif kind in _ENDS:
                self._add_end(interval, at_ms, fields)
            if record.detail and "capacity" in record.detail:
                capacity = record.detail["capacity"]
                interval.has_capacity = True
                interval.capacity = None if capacity is False else capacity
        # Peaks are taken between calls: someone admitted on joining has never waited.
        if interval.waiting > interval.peak_waiting:
            interval.peak_waiting = interval.waiting
        if interval.active > interval.peak_active:
            interval.peak_active = interval.active
        if at_ms > interval.last_ms:
            interval.last_ms = at_ms

    def _add_end(self, interval: _Interval, at_ms: int, fields: list[Any]) -> None:
        status, reason = fields[STATUS], fields[REASON] or ""
        self._outcomes.append((status, reason))
        if not fields[ADMITTED_AT]:
            interval.left_line += 1
            interval.waiting -= 1
            return
        interval.sessions_ended += 1
        interval.active -= 1
        interval.session_ms += max(0, at_ms - fields[ADMITTED_AT])
        interval.completed += status == "completed"
        interval.no_shows += status == "session_expired" and reason == "unclaimed"

    def _begin_interval(self, at_ms: int) -> None:
        last = self._intervals[-1] if self._intervals else None
        waiting, active = (last.waiting, last.active) if last else (0, 0)
        capacity = (last.has_capacity, last.capacity) if last else (False, None)
        self._intervals.append(_Interval(at_ms, at_ms, waiting, active, waiting, active, *capacity))
        self._ends_at_ms = at_ms - at_ms % FINE_MS + FINE_MS

    def tallies(self) -> list[tuple[str, str, int]]:
        tallies = Counter(self._outcomes) + self._estimates
        for seconds, count in Counter(self._wait_seconds).items():
            tallies[WAIT, str(wait_range_start(seconds))] += count
        return [(*key, count) for key, count in tallies.items()]

    def document(self) -> str:
        return orjson.dumps(self._intervals).decode()

    def first_ticket_ms(self) -> int | None:
        for each in self._intervals:
            if each.joined or each.admitted or each.left_line or each.sessions_ended:
                return each.first_ms
        return None


async def write_rollups(connection: AsyncConnection, by_queue: Mapping[str, Rollup]) -> None:
    spans = (FINE_SECONDS, COARSE_SECONDS, ALL_TIME)
    queues = [(name, each.document(), each.first_ticket_ms()) for name, each in by_queue.items()]
    tallies = [(name, *tally) for name, each in by_queue.items() for tally in each.tallies()]
    columns = list(zip(*tallies, strict=True)) or [()] * 4
    await connection.exec_driver_sql(
        SQL["write_rollup"], (spans, FINE_KEPT_DAYS, *zip(*queues, strict=True), *columns)
    )
