"""The one place that acts on what a channel says: record it, try again, or forget the recipient."""

import asyncio
import random
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog

from waiting_room.dispatchers.channel import Outcome, Verdict
from waiting_room.dispatchers.courier import Courier
from waiting_room.dispatchers.lanes import DeliveryStatus
from waiting_room.dispatchers.ledger import Leased
from waiting_room.errors import Unavailable
from waiting_room.tokens.keyring import UnreadableCiphertext

log = structlog.get_logger(__name__)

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


async def attempt_delivery(
    courier: Courier[Any], backoff: Backoff, delivery: Leased, job: object | None, deadline: float
) -> tuple[Verdict, Result]:
    """Makes one attempt, which ends by `deadline` on the loop's clock whatever happens."""
    if job is None:
        outcome = Outcome(Verdict.SKIPPED, courier.no_recipient)
    elif delivery.attempt > backoff.max_attempts:
        outcome = Outcome(Verdict.REFUSED, "The worker was lost during the last attempt.")
    else:
        outcome = await _attempt(courier, delivery, job, deadline)
    status, error, delay_seconds = STATUSES[outcome.verdict], outcome.detail, 0.0
    if status is DeliveryStatus.PENDING:
        if delivery.attempt >= backoff.max_attempts:
            status, error = (
                DeliveryStatus.FAILED,
                f"Gave up after {delivery.attempt} tries. {error}",
            )
        else:
            delay_seconds = backoff.seconds_after(delivery.attempt, outcome.retry_after_seconds)
    # A provider's words end up here, and one NUL in them would fail the whole batch.
    storable = error and "".join(filter(str.isprintable, error[:MAX_ERROR_LENGTH]))
    return outcome.verdict, Result(delivery.id, delivery.lease, status, storable, delay_seconds)


async def _attempt(
    courier: Courier[Any], delivery: Leased, job: object, deadline: float
) -> Outcome:
    try:
        async with asyncio.timeout_at(deadline):
            outcome = await courier.deliver(delivery, job)
            if outcome.verdict is Verdict.GONE:
                await courier.forget(delivery, job, outcome)
            return outcome
    except TimeoutError:
        return Outcome(Verdict.TRANSIENT, "The attempt did not end within its lease.")
    except Unavailable as problem:
        return Outcome(Verdict.TRANSIENT, problem.detail)
    except UnreadableCiphertext:
        return UNREADABLE
    except Exception:
        log.exception("delivery_crashed", delivery=delivery.id)
        return Outcome(Verdict.TRANSIENT, "An internal error, which the server's log describes.")
