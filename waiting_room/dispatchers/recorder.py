"""Writes the results of attempts to Postgres, in batches."""

import asyncio

import structlog

from waiting_room.dispatchers.courier import Result
from waiting_room.dispatchers.ledger import Ledger
from waiting_room.errors import Unavailable

log = structlog.get_logger(__name__)

GATHER_SECONDS = 0.02
RECORD_BATCH = 250
RECORD_RETRY_SECONDS = 1


class Recorder:
    """Lanes count its backlog against their room, which bounds it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._results: list[Result] = []
        self._has_work = asyncio.Event()
        self._is_closing = False

    @property
    def backlog(self) -> int:
        return len(self._results)

    def add(self, result: Result) -> None:
        self._results.append(result)
        self._has_work.set()

    def close(self) -> None:
        self._is_closing = True
        self._has_work.set()

    async def run(self) -> None:
        while self._results or not self._is_closing:
            if not self._results:
                self._has_work.clear()
                await self._has_work.wait()
                continue
            if len(self._results) < RECORD_BATCH:
                await asyncio.sleep(GATHER_SECONDS)
            batch = self._results[:RECORD_BATCH]
            try:
                await self._ledger.run("record", *zip(*batch, strict=True))
            except Unavailable:
                if self._is_closing:
                    log.warning("results_not_recorded", count=len(self._results))
                    return
                await asyncio.sleep(RECORD_RETRY_SECONDS)
            else:
                del self._results[: len(batch)]
