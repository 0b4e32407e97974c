"""Makes a queue fit to serve after Valkey restarted, failed over or lost it.

Valkey and history each hold a beginning of the same sequence of records. What Valkey has beyond
history is relayed first. If the two then end at the same record, Valkey's copy is whole and stays.
If history goes further, the queue is rebuilt from it. Either way the queue's epoch rises, which
shuts out any relay that still carries records from before.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import structlog

from waiting_room.capacity.restoration import Restoration
from waiting_room.capacity.scripts import Restoring
from waiting_room.maintenance.relay import Relay, Superseded
from waiting_room.model.ticket import Ticket, TicketStatus, token_digest
from waiting_room.queues.registry import version_of
from waiting_room.services import Services
from waiting_room.store.tables import QueueRow

log = structlog.get_logger(__name__)

READ_SIZE = 5000
LOAD_SIZE = 250
REPLAYS_KEPT_MICROSECONDS = 11 * 60 * 10**6
LIVE: tuple[TicketStatus, ...] = ("admitted", "waiting")


class Recovery:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._relay = Relay(services)

    async def recover(self, queue_id: str) -> bool:
        """Says whether the queue exists. Raises `Restoring` while another process is at work."""
        async with self._services.database.session() as session:
            row = await session.get(QueueRow, queue_id)
        if row is None:
            return False
        if row.deleted_at is not None:
            await self._services.queues.control.forget(queue_id)
            return False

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
                await self._rebuild(restoration, row)
            await self._services.queues.control.enlist(queue_id)
            await restoration.finish(version_of(row), row.epoch)
        except Exception:
            await restoration.abandon()
            raise
        seconds = round(time.monotonic() - began, 3)
        log.info("queue_restored", queue_id=queue_id, rebuilt=not is_whole, seconds=seconds)
        return True

    async def _next_epoch(self, seen: QueueRow, valkey_epoch: int) -> QueueRow:
        async with self._services.database.session() as session:
            row = await session.get(QueueRow, seen.id, with_for_update={"key_share": True})
            if row is None or row.epoch != seen.epoch:
                raise Restoring
            row.epoch = max(row.epoch, valkey_epoch) + 1
        return row

    async def _rebuild(self, restoration: Restoration, queue: QueueRow) -> None:
        await restoration.wipe(version_of(queue), queue.levers, queue.totals, queue.relayed_seq)
        history = self._services.history
        for status in LIVE:
            after_seq = 0
            while rows := await history.live_tickets(queue, status, after_seq, READ_SIZE):
                after_seq = rows[-1][0]
                tickets = await self._with_devices(queue.tenant_id, [row[1] for row in rows])
                for start in range(0, len(tickets), LOAD_SIZE):
                    await restoration.load(tickets[start : start + LOAD_SIZE], {})
        # Sequence numbers follow Valkey's clock.
        replays = await history.replays(queue, queue.relayed_seq - REPLAYS_KEPT_MICROSECONDS)
        for start in range(0, len(replays), LOAD_SIZE):
            await restoration.load([], dict(replays[start : start + LOAD_SIZE]))

    async def _with_devices(self, tenant_id: str, tickets: Sequence[Ticket]) -> list[Ticket]:
        devices = defaultdict(list)
        for each in await self._services.history.devices(tenant_id, [t.id for t in tickets]):
            devices[each.ticket_id].append(
                [each.installation_id, each.platform, token_digest(each.token)]
            )
        return [t._replace(devices=devices[t.id]) if t.id in devices else t for t in tickets]
