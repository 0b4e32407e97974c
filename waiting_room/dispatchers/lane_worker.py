"""Serves one lane of one channel."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from waiting_room.dispatchers.attempts import Backoff, attempt_delivery
from waiting_room.dispatchers.breaker import Breaker
from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.courier import Courier
from waiting_room.dispatchers.lanes import Lane
from waiting_room.dispatchers.ledger import Allowance, Leased, Ledger
from waiting_room.dispatchers.recorder import Recorder
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.errors import Unavailable

LEASE_BATCH = 128
MAX_HELD = 2_000
TENANTS_ROOM = MAX_HELD // 2
"""Divided among the tenants that have attempts under way, and one more."""
LEASE_SHARE_FOR_SENDING = 0.8
STARTS_PER_TURN = {Lane.URGENT: 16, Lane.NORMAL: 2, Lane.BULK: 1}
"""Attempts started per turn of the event loop. When the processor is the limit, this divides it
among the lanes, and keeps each turn short for an admission that arrives meanwhile."""


class LaneWorker:
    def __init__(
        self,
        channel: ChannelName,
        lane: Lane,
        courier: Courier[Any],
        backoff: Backoff,
        ledger: Ledger,
        recorder: Recorder,
        settings: DispatchSettings,
    ) -> None:
        self.channel = channel
        self.lane = lane
        self._courier = courier
        self._backoff = backoff
        self._ledger = ledger
        self._recorder = recorder
        self._settings = settings
        self._held: Counter[str] = Counter()
        self._held_by_tenant: Counter[str] = Counter()
        self._breaker = Breaker(backoff.delays_seconds[0])
        self._woken = asyncio.Event()
        self._is_stopping = False
        self._leased_at: float | None = None

    @property
    def idle_seconds(self) -> float | None:
        return None if self._leased_at is None else time.monotonic() - self._leased_at

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()

    async def run(self) -> None:
        """Returns after `stop`, once every attempt that it started has ended."""
        async with asyncio.TaskGroup() as attempts:
            while not self._is_stopping:
                self._woken.clear()
                with suppress(Unavailable):
                    if await self._start_batch(attempts) == LEASE_BATCH:
                        continue
                # Timing out is the sweep: it finds retries, ended leases and lost wake-ups.
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._settings.dispatch_sweep_seconds):
                        await self._woken.wait()

    async def _start_batch(self, attempts: asyncio.TaskGroup) -> int:
        room = MAX_HELD - self._held.total() - self._recorder.backlog
        if room <= 0:
            return 0
        lease_seconds = self._settings.dispatch_lease_seconds
        deadline = asyncio.get_running_loop().time() + lease_seconds * LEASE_SHARE_FOR_SENDING
        batch = await self._ledger.lease(self.channel, self.lane, self._allow(room), lease_seconds)
        if not batch:
            return 0
        jobs = await self._courier.load(batch)
        self._leased_at = time.monotonic()
        sizes = Counter(delivery.tenant_id for delivery in batch)
        batch.sort(key=lambda delivery: sizes[delivery.tenant_id])  # the few start before the many
        for count, delivery in enumerate(batch, 1):
            self._held[delivery.destination] += 1
            self._held_by_tenant[delivery.tenant_id] += 1
            self._breaker.started(delivery.destination)
            attempts.create_task(self._attempt(delivery, jobs.get(delivery.id), deadline))
            if count % STARTS_PER_TURN[self.lane] == 0:
                await asyncio.sleep(0)
        return len(batch)

    def _allow(self, room: int) -> Allowance:
        return Allowance(
            min(room, LEASE_BATCH),
            self._courier.concurrency,
            max(1, TENANTS_ROOM // (len(self._held_by_tenant) + 1)),
            self._held,
            self._held_by_tenant,
            *self._breaker.resting(),
        )

    async def _attempt(self, delivery: Leased, job: object | None, deadline: float) -> None:
        verdict, result = await attempt_delivery(
            self._courier, self._backoff, delivery, job, deadline
        )
        self._recorder.add(result)
        self._breaker.ended(delivery.tenant_id, delivery.destination, verdict is Verdict.TRANSIENT)
        _release(self._held, delivery.destination)
        _release(self._held_by_tenant, delivery.tenant_id)
        self.wake()


def _release(held: Counter[str], holder: str) -> None:
    held[holder] -= 1
    if not held[holder]:
        del held[holder]
