"""A process's heartbeat, by which it learns the time and whether the API is serving."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgpack

from waiting_room.capacity.clock import Clock, Reading, Setting, is_in_doubt, monotonic_us, wall_us
from waiting_room.errors import Unavailable
from waiting_room.stores.valkey import ValkeyUnavailable

MAX_ROUNDS = 5
THIRD_CLOCK_SECONDS = 1


class Heartbeat:
    def __init__(
        self,
        run: Callable[[bytes], Awaitable[Any]],
        third_clock: Callable[[], Awaitable[int]] | None,
    ) -> None:
        """`run` calls heartbeat.lua. `third_clock` tells another machine's time in microseconds."""
        self._run = run
        self._third_clock = third_clock
        self._clock = Clock()
        self._beating = asyncio.Lock()
        self._beat_at_ms = 0
        self.up_since_ms = 0

    @property
    def knows_time(self) -> bool:
        return self._clock.setting is not None

    def times(self) -> dict[str, Any]:
        """What every script is told."""
        setting = self._clock.setting
        assert setting
        jumped_ms = setting.jumped // 1000
        return {
            "now_us": self._clock.steady_us() + jumped_ms * 1000,
            "clock": (setting.origin, setting.jumps, jumped_ms),
            "beat_at": self._beat_at_ms + jumped_ms,
            "up_since": self.up_since_ms + jumped_ms,
        }

    async def learn_time(self, timeout_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds), self._beating:
                if not self.knows_time:
                    await self._beat(serving=False)
        if not self.knows_time:
            raise ValkeyUnavailable("no answer in time")

    async def beat(self, *, serving: bool) -> None:
        async with self._beating:
            await self._beat(serving=serving)

    async def _beat(self, *, serving: bool) -> None:
        """One round trip, unless the shared time has to be learnt or changed."""
        clock = self._clock
        change: dict[str, Any] = {}
        third_ahead, has_asked = None, False
        for _ in range(MAX_ROUNDS):
            known, sent_at, now = clock.setting, monotonic_us(), clock.steady_us()
            args = {"serving": serving, "steady_us": now, "host_offset": now - wall_us()}
            packed = msgpack.packb(args | change | {"origin": known and known.origin})
            valkey_us, text, last_us, host_offset, *beat = await self._run(packed)
            shared = Setting(*map(int, text.split()[: len(Setting._fields)])) if text else None
            reading = Reading(valkey_us, shared, last_us, host_offset, third_ahead)
            change = {}
            if not known and not has_asked and is_in_doubt(reading):
                third_ahead, has_asked = await self._ask_third_clock(), True
            elif wanted := clock.take(reading, monotonic_us() - sent_at):
                change = {
                    "setting": " ".join(map(str, wanted)),
                    "replaced": text.decode(),
                    "set_at": valkey_us + wanted.offset,
                    "set_host_offset": valkey_us + wanted.offset - wall_us(),
                }
            else:
                self._beat_at_ms, self.up_since_ms = beat
                if known:
                    return

    async def _ask_third_clock(self) -> int | None:
        """How far it is ahead of this machine's, if it says."""
        if self._third_clock:
            with suppress(TimeoutError, Unavailable):
                async with asyncio.timeout(THIRD_CLOCK_SECONDS):
                    return await self._third_clock() - wall_us()
        return None
