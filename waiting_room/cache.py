"""Small caches for things that every request needs and that may be a moment old."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

from waiting_room.errors import Unavailable

PATIENCE_SECONDS = 0.3
"""Twice this is still within the second that a proxy waits for the gate."""
SLACK_SECONDS = 0.05
"""Callers who came this close together share a failure."""

Name = TypeVar("Name")
Value = TypeVar("Value")


class Recent(Generic[Name, Value]):
    """Keeps what it is given for `seconds` at most, and drops it all at once."""

    def __init__(self, seconds: float, size: int = 10_000) -> None:
        self._seconds = seconds
        self._size = size
        self._values: dict[Name, Value] = {}
        self._lapses_at = 0.0

    def get(self, name: Name) -> Value | None:
        return self._values.get(name) if time.monotonic() < self._lapses_at else None

    def put(self, name: Name, value: Value) -> None:
        if time.monotonic() >= self._lapses_at or len(self._values) >= self._size:
            self._values, self._lapses_at = {}, time.monotonic() + self._seconds
        self._values[name] = value


class Cache(Generic[Value]):
    """Loads each name once, however many ask at a time. Failures are not kept."""

    def __init__(
        self,
        load: Callable[[str], Coroutine[Any, Any, Value]],
        *,
        ttl_seconds: float,
        size: int = 10_000,
    ) -> None:
        self._load = load
        self._ttl_seconds = ttl_seconds
        self._size = size
        self._entries: dict[str, tuple[float, Value]] = {}
        self._loading: dict[str, tuple[float, asyncio.Task[tuple[float, Value]]]] = {}

    async def get(self, name: str, *, max_age_seconds: float | None = None) -> Value:
        now = time.monotonic()
        oldest = now - (self._ttl_seconds if max_age_seconds is None else max_age_seconds)
        entry = self._entries.get(name)
        if entry and entry[0] > oldest:
            return entry[1]
        late_seconds = now - self._loading[name][0] if name in self._loading else 0
        try:
            return await self._loaded_since(name, oldest)
        except Unavailable:
            # The load ran out of its first caller's time. One who came later has that much left.
            if late_seconds > SLACK_SECONDS:
                with suppress(TimeoutError):
                    async with asyncio.timeout(late_seconds):
                        return await self._loaded_since(name, oldest)
            raise

    async def _loaded_since(self, name: str, oldest: float) -> Value:
        while True:
            if name not in self._loading:
                task = asyncio.create_task(self._fill(name))
                self._loading[name] = (time.monotonic(), task)
                # If every caller has gone, the failure has nobody else to be read by.
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
            began, value = await asyncio.shield(self._loading[name][1])
            # A load that was under way already may have read its value too long ago.
            if began >= oldest:
                return value

    def fresh(self, name: str) -> Value | None:
        """For a caller that cannot wait."""
        entry = self._entries.get(name)
        return entry[1] if entry and entry[0] > time.monotonic() - self._ttl_seconds else None

    async def get_or_last_known(self, name: str) -> Value:
        """For what must go on working while a store is down, or hangs."""
        if (value := self.fresh(name)) is not None:
            return value
        known = self.last_known(name)
        try:
            async with asyncio.timeout(None if known is None else PATIENCE_SECONDS):
                return await self.get(name)
        except (TimeoutError, Unavailable):
            if known is None:
                raise
            return known

    def last_known(self, name: str) -> Value | None:
        entry = self._entries.get(name)
        return entry[1] if entry else None

    def forget(self, name: str) -> None:
        """The next `get` loads anew, even if an older load is still under way."""
        self._entries.pop(name, None)
        self._loading.pop(name, None)

    async def _fill(self, name: str) -> tuple[float, Value]:
        began = time.monotonic()
        try:
            value = await self._load(name)
        finally:
            is_current = name in self._loading and self._loading[name][1] is asyncio.current_task()
            if is_current:
                del self._loading[name]
        if is_current:
            self._entries.pop(name, None)
            if len(self._entries) >= self._size:
                del self._entries[next(iter(self._entries))]
            self._entries[name] = (began, value)
        return began, value
