"""Runs the loops, and passes queues from one to another.

A script wakes maintenance through Pub/Sub when it leaves work behind. That is only a hint, which
the scanner backs up.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from waiting_room.capacity.scripts import WAKE_CHANNEL, Restoring
from waiting_room.capacity.sweeper import Sweeper
from waiting_room.dispatchers.push_settings import PUSH_CHANNELS
from waiting_room.errors import Unavailable
from waiting_room.history.relay import BATCH_SIZE, HistoryIsOlder, Superseded
from waiting_room.history.retention import drop_old_history
from waiting_room.model.ids import QUEUE_ID
from waiting_room.recovery.order import Restores
from waiting_room.recovery.reconciler import reconcile
from waiting_room.recovery.scanner import Scanner
from waiting_room.runtime.schema_mark import note_migrated
from waiting_room.runtime.turns import Turns
from waiting_room.services import Services
from waiting_room.tenants.audit import AuditLog
from waiting_room.tenants.sign_outs import SignOuts

log = structlog.get_logger(__name__)


async def repeat(work: Callable[[], Awaitable[None]], *, every_seconds: float) -> None:
    while True:
        try:
            await work()
        except Unavailable:
            pass
        except Exception:
            log.exception("maintenance_failed")
        await asyncio.sleep(every_seconds)


async def enforce_retention(services: Services) -> None:
    await drop_old_history(services.database)
    await services.tombstones.drop_old()
    await AuditLog(services.database, services.valkey).drop_old()


class Maintenance:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._recovery = services.recovery
        self._relays = Turns(self._relay_batch, concurrency=4, rest_seconds=0.1)
        self._restores = Restores(self._recover)
        self._write_backs = Turns(self._write_back, concurrency=2, rest_seconds=0.25)
        sweeper = Sweeper(
            services.queues.control,
            push_channels_of=self._push_channels,
            relay=self._relays.nudge,
            recover=self._restores.ask,
        )
        self._sweeps = Turns(sweeper.sweep, concurrency=8, rest_seconds=0.05)

    async def run(self, stopping: asyncio.Event) -> None:
        services = self._services
        scanner = Scanner(
            services.scripts,
            services.queues,
            sweep=self._sweeps.nudge,
            restore=self._restores.add,
            after_scan=self._refill_valkey,
        )
        loops = [
            services.valkey.listen(WAKE_CHANNEL, self._wake, scanner.scan_soon),
            repeat(scanner.scan_valkey_if_due, every_seconds=0.1),
            repeat(scanner.scan_history_if_due, every_seconds=0.5),
            self._restores.run(),
            repeat(self._compare_stores, every_seconds=1),
            repeat(partial(reconcile, services.tenants, services.queues), every_seconds=1),
            repeat(AuditLog(services.database, services.valkey).drain, every_seconds=2),
            repeat(SignOuts(services.valkey, services.tenants).save_all, every_seconds=1),
            repeat(partial(enforce_retention, services), every_seconds=60),
        ]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(loop) for loop in loops]
                await stopping.wait()
                for task in tasks:
                    task.cancel()
        finally:
            for turns in (self._sweeps, self._write_backs, self._relays):
                await turns.close()

    def _wake(self, message: bytes) -> None:
        if (queue_id := message.decode("latin-1")) in self._restores:
            self._restores.ask(queue_id)
        elif QUEUE_ID.fullmatch(queue_id):
            self._sweeps.nudge(queue_id)

    async def _push_channels(self, tenant_id: str) -> list[str]:
        return list((await self._services.tenants.get(tenant_id)).config.get(PUSH_CHANNELS, ()))

    async def _refill_valkey(self) -> None:
        """Puts back what Valkey must hold for the service to do without Postgres."""
        await self._services.comparison.compare_all()
        await note_migrated(self._services)

    async def _compare_stores(self) -> None:
        for queue_id in await self._services.comparison.behind():
            self._write_backs.nudge(queue_id)

    async def _write_back(self, queue_id: str) -> None:
        await self._recovery.catch_up(queue_id)
        await self._services.comparison.caught_up(queue_id)
        self._sweeps.nudge(queue_id)

    async def _relay_batch(self, queue_id: str) -> float | None:
        try:
            left = await self._services.relay.relay(queue_id)
        except Superseded:
            self._restores.ask(queue_id)
            return None
        except HistoryIsOlder:
            if queue_id not in await self._services.comparison.behind():
                await self._services.comparison.doubt()
            self._write_backs.nudge(queue_id)
            return None
        if left == 0:
            return None
        return 0 if left >= BATCH_SIZE else 0.1

    async def _recover(self, queue_id: str) -> None:
        if await self._recovery.recover(queue_id):
            self._sweeps.nudge(queue_id)


async def restore_before_serving(services: Services, seconds: float) -> None:
    """Spares the first visitors after a restart their 503. Maintenance does whatever is left."""
    recovery = services.recovery
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(seconds):
            for queue_id in await services.queues.all_ids():
                with suppress(Restoring):
                    await recovery.recover(queue_id)


async def run(services: Services, stopping: asyncio.Event) -> None:
    await Maintenance(services).run(stopping)
