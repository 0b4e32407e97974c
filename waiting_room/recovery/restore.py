"""Makes a queue fit to serve after Valkey restarted, failed over or lost it.

Valkey and history each hold a beginning of the same sequence of records. What Valkey has beyond
history is relayed first. If the two then end at the same record, Valkey's copy is whole and stays.
If history goes further, the queue is rebuilt from it. Either way the queue's epoch rises, which
shuts out any relay that still carries records from before.
"""

import time
from contextlib import suppress

import structlog

from waiting_room.capacity.restoration import Restoration
from waiting_room.capacity.scripts import Restoring
from waiting_room.history.relay import Superseded, lock_history
from waiting_room.history.write_back import write_back
from waiting_room.queues.registry import is_being_created, version_of
from waiting_room.queues.tables import QueueRow
from waiting_room.recovery.rebuild import Rebuild
from waiting_room.services import Services

log = structlog.get_logger(__name__)


class Recovery:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._relay = services.relay

    async def catch_up(self, queue_id: str) -> QueueRow | None:
        """Gives Postgres what only Valkey still has of the queue, and returns the queue's row."""
        services = self._services
        row, is_behind = await services.comparison.compare_one(queue_id)
        if is_behind:
            await write_back(services.database, services.inspection, self._relay, queue_id)
            await services.comparison.caught_up(queue_id)
            async with services.database.session() as session:
                return await session.get(QueueRow, queue_id)
        return row

    async def recover(self, queue_id: str) -> bool:
        """Says whether the queue exists. Raises `Restoring` while another process is at work."""
        row = await self.catch_up(queue_id)
        if row is None:
            return False
        if row.deleted_at is not None:
            # Its last cancellations may still be on their way to history.
            with suppress(Superseded):
                while await self._relay.relay(queue_id):
                    pass
            await self._services.queues.control.forget(queue_id)
            return False
        if is_being_created(row):
            # Valkey has lost nothing, and a lease would make the queue's creator fail.
            await self._services.queues.control.create(version_of(row))

        began = time.monotonic()
        restoration = Restoration(self._services.scripts, queue_id)
        found = await restoration.begin(row.epoch)
        if found.outcome == "healthy":
            return True
        if found.outcome == "leased":
            raise Restoring
        try:
            is_current = found.epoch >= row.epoch
            with suppress(Superseded):
                while is_current and await self._relay.relay(queue_id):
                    await restoration.renew()
            row = await self._next_epoch(row, found.epoch)
            is_whole = is_current and found.seq >= row.relayed_seq
            if row.deleted_at is not None:
                await self._services.queues.control.forget(queue_id)
                return False
            if not is_whole:
                await Rebuild(self._services, restoration, row).run()
            await self._services.queues.control.enlist(queue_id)
            await restoration.finish(version_of(row), row.epoch)
        except BaseException:
            await restoration.abandon()
            raise
        seconds = round(time.monotonic() - began, 3)
        log.info("queue_restored", queue_id=queue_id, rebuilt=not is_whole, seconds=seconds)
        return True

    async def _next_epoch(self, seen: QueueRow, valkey_epoch: int) -> QueueRow:
        async with self._services.database.session() as session:
            await lock_history(await session.connection(), seen.id)
            row = await session.get(QueueRow, seen.id, with_for_update={"key_share": True})
            if row is None or row.epoch != seen.epoch:
                raise Restoring
            row.epoch = max(row.epoch, valkey_epoch) + 1
        return row
