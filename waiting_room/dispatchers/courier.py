"""The one place that acts on what a channel says: record it, try again, or forget the recipient."""

import asyncio
import random
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import structlog

from waiting_room.dispatchers.channel import Channel, Outcome, Verdict
from waiting_room.dispatchers.lanes import DeliveryStatus
from waiting_room.dispatchers.ledger import Leased, Ledger
from waiting_room.errors import Unavailable
from waiting_room.tokens.keyring import UnreadableCiphertext

log = structlog.get_logger(__name__)

Job = TypeVar("Job")
JITTER = 0.25
MAX_RETRY_AFTER_SECONDS = 86_400
MAX_ERROR_LENGTH = 500

UNREADABLE = Outcome(
    Verdict.REFUSED,
    "The stored credentials cannot be decrypted. "
    "Restore the earlier root secret, or save or rotate them again.",
)
STATUSES = {
    Verdict.DELIVERED: DeliveryStatus.DELIVERED,
    Verdict.SKIPPED: DeliveryStatus.SKIPPED,
    Verdict.REFUSED: DeliveryStatus.FAILED,
    Verdict.GONE: DeliveryStatus.FAILED,
    Verdict.TRANSIENT: DeliveryStatus.PENDING,
}


@dataclass(frozen=True)
class Backoff:
    delays_seconds: Sequence[float]
    """The last one repeats."""
    max_attempts: int

    def seconds_after(self, attempt: int, retry_after_seconds: float = 0) -> float:
        listed = self.delays_seconds[min(attempt, len(self.delays_seconds)) - 1]
        asked = min(retry_after_seconds, MAX_RETRY_AFTER_SECONDS)
        return max(listed, asked) * random.uniform(1, 1 + JITTER)


class Result(NamedTuple):
    id: int
    lease: uuid.UUID
    status: DeliveryStatus
    error: str | None
    delay_seconds: float


class Courier(ABC, Generic[Job]):
    """Stands between a thin row and a channel, and keeps the channels open."""

    concurrency: int
    """The max attempts that one destination gets at a time, in each lane."""
    no_recipient: str
    """Why a delivery is skipped when `load` finds nothing for it."""

    def __init__(self, ledger: Ledger, backoff: Backoff) -> None:
        self.ledger, self.backoff = ledger, backoff
        self._channels: dict[Hashable, asyncio.Task[Channel[Any]]] = {}
        self._used_at: dict[Hashable, float] = {}

    @abstractmethod
    async def load(self, batch: Sequence[Leased]) -> Mapping[int, Job]:
        """The event, the recipient and the credentials as they are now, by delivery."""

    @abstractmethod
    async def deliver(self, row: Leased, job: Job) -> Outcome: ...

    @abstractmethod
    async def forget(self, row: Leased, job: Job, outcome: Outcome) -> None:
        """Sees to it that a recipient that is gone gets nothing more."""

    async def attempt(self, row: Leased, job: Job | None, until: float) -> tuple[Verdict, Result]:
        """Ends by `until` on the loop's clock, whatever happens."""
        if job is None:
            outcome = Outcome(Verdict.SKIPPED, self.no_recipient)
        elif row.attempt > self.backoff.max_attempts:
            outcome = Outcome(Verdict.REFUSED, "The worker was lost during the last attempt.")
        else:
            outcome = await self._deliver_by(row, job, until)
        status, error, delay_seconds = STATUSES[outcome.verdict], outcome.detail, 0.0
        if status is DeliveryStatus.PENDING:
            if row.attempt >= self.backoff.max_attempts:
                status, error = DeliveryStatus.FAILED, f"Gave up after {row.attempt} tries. {error}"
            else:
                delay_seconds = self.backoff.seconds_after(row.attempt, outcome.retry_after_seconds)
        # A provider's words end up here, and one NUL in them would fail the whole batch.
        storable = error and "".join(filter(str.isprintable, error[:MAX_ERROR_LENGTH]))
        return outcome.verdict, Result(row.id, row.lease, status, storable, delay_seconds)

    async def _deliver_by(self, row: Leased, job: Job, deadline: float) -> Outcome:
        try:
            async with asyncio.timeout_at(deadline):
                outcome = await self.deliver(row, job)
                if outcome.verdict is Verdict.GONE:
                    await self.forget(row, job, outcome)
                return outcome
        except TimeoutError:
            return Outcome(Verdict.TRANSIENT, "The attempt did not end within its lease.")
        except Unavailable as problem:
            return Outcome(Verdict.TRANSIENT, problem.detail)
        except UnreadableCiphertext:
            return UNREADABLE
        except Exception:
            log.exception("delivery_crashed", delivery=row.id)
            return Outcome(
                Verdict.TRANSIENT, "An internal error, which the server's log describes."
            )

    async def _channel(self, key: Hashable, make: Callable[[], Channel[Any]]) -> Channel[Any]:
        """`make` runs in a thread, since it may import a library, check a key and load TLS.

        A key includes the credentials, so new ones get a new channel and the old one falls idle.
        """
        opening = self._channels.get(key)
        if opening is None or (opening.done() and opening.exception()):
            opening = self._channels[key] = asyncio.create_task(asyncio.to_thread(make))
        self._used_at[key] = time.monotonic()
        return await asyncio.shield(opening)

    async def close_idle(self, idle_seconds: float) -> None:
        for key in list(self._channels):
            if self._used_at[key] <= time.monotonic() - idle_seconds:
                del self._used_at[key]
                opening = self._channels.pop(key)
                await asyncio.wait([opening])
                if not opening.exception():
                    await opening.result().close()
