"""What a channel is: it sends one message and says what the answer means.

A channel never retries and never writes to a store. A `Courier` acts on its outcome.
"""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Generic, TypeVar

Message = TypeVar("Message")

TRANSIENT_STATUSES = frozenset({408, 425, 429, *range(500, 600)})


class Verdict(Enum):
    DELIVERED = auto()
    SKIPPED = auto()  # there was nothing to send, or nobody to send it to
    REFUSED = auto()  # the same request would get the same answer
    GONE = auto()  # the recipient will never take anything again
    TRANSIENT = auto()  # an outage or a timeout: the message may or may not have arrived


@dataclass(frozen=True, slots=True)
class Outcome:
    verdict: Verdict
    detail: str | None = None
    retry_after_seconds: float = 0
    gone_since: datetime | None = None


DELIVERED = Outcome(Verdict.DELIVERED)


class Channel(ABC, Generic[Message]):
    """The connection to one destination: a tenant's account at a provider, or one endpoint."""

    def __init__(self, timeout_seconds: float) -> None:
        self.timeout_seconds = timeout_seconds

    async def attempt(self, message: Message) -> Outcome:
        """One deadline covers connecting, signing in and whatever a library repeats by itself."""
        try:
            async with asyncio.timeout(self.timeout_seconds):
                return await self.send(message)
        except TimeoutError:
            return Outcome(Verdict.TRANSIENT, f"No answer within {self.timeout_seconds:g} s.")

    @abstractmethod
    async def send(self, message: Message) -> Outcome:
        """Must be safe to cancel at any point."""

    @abstractmethod
    async def close(self) -> None: ...


def retry_after_seconds(header: str | None) -> float:
    """Reads Retry-After, which is a number of seconds or a date. Anything else is 0."""
    if header is None:
        return 0
    if header.strip().isdecimal():
        return float(header)
    try:
        return max(0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError, OverflowError):
        return 0
