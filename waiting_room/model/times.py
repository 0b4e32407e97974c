"""Times are whole milliseconds since 1970 inside, and RFC 3339 in UTC outside."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def to_ms(moment: datetime) -> int:
    return (moment - EPOCH) // MILLISECOND


def from_ms(at_ms: int) -> datetime:
    return EPOCH + at_ms * MILLISECOND


@lru_cache(maxsize=4096)
def _format_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def format_ms(at_ms: int) -> str:
    seconds, fraction = divmod(at_ms, 1000)
    whole = _format_second(seconds)
    return f"{whole}.{fraction:03}Z" if fraction else f"{whole}Z"


def format_time(moment: datetime) -> str:
    return format_ms(to_ms(moment))
