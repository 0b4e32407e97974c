"""Pause, resume, close and reopen.

They act in Valkey, so that they work while Postgres is down. While it is up, they are acknowledged
only once history has them, so that no loss of Valkey can undo what an operator was told.
"""

import asyncio
import time
from contextlib import suppress

from waiting_room.capacity.control import Action, QueueControl
from waiting_room.capacity.inspection import Inspection, QueueCopy
from waiting_room.capacity.scripts import Restoring
from waiting_room.errors import Unavailable
from waiting_room.history.relay import HistoryIsOlder, Relay, Superseded
from waiting_room.queues.tables import QueueRow
from waiting_room.stores.postgres.database import (
    VISITOR_TIMEOUT_SECONDS,
    Database,
    DatabaseUnavailable,
)

RECORD_SECONDS = 10
BATCH_SECONDS = 3
"""After this, Postgres is asked again whether it is up."""


class Steering:
    def __init__(
        self, database: Database, control: QueueControl, inspection: Inspection, relay: Relay
    ) -> None:
        self._database = database
        self._control = control
        self._inspection = inspection
        self._relay = relay

    async def steer(
        self,
        tenant_id: str,
        queue_id: str,
        action: Action,
        *,
        key_id: str | None,
        reason: str = "closed",
    ) -> None:
        before = await self._inspection.summary(queue_id)
        await self._control.steer(tenant_id, queue_id, action, key_id=key_id, reason=reason)
        after = await self._inspection.summary(queue_id)
        if not (before and after and after.is_serving and after.epoch == before.epoch):
            raise Restoring
        with suppress(DatabaseUnavailable):
            await self._record(queue_id, after)

    async def _record(self, queue_id: str, steered: QueueCopy) -> None:
        """Relays by itself, since maintenance may be busy or, for a command, not running."""
        deadline = time.monotonic() + RECORD_SECONDS
        while True:
            async with self._database.session(VISITOR_TIMEOUT_SECONDS) as session:
                row = await session.get(QueueRow, queue_id)
            if row and row.epoch > steered.epoch:
                raise Restoring
            if row and row.relayed_seq >= steered.seq:
                return
            if time.monotonic() > deadline:
                raise Unavailable("This has acted, but history does not hold it yet. Repeat it.")
            try:
                async with asyncio.timeout(BATCH_SECONDS):
                    await self._relay.relay(queue_id)
            except (TimeoutError, DatabaseUnavailable, Superseded, HistoryIsOlder):
                await asyncio.sleep(0.1)
            await self._check_still_there(queue_id, steered)

    async def _check_still_there(self, queue_id: str, steered: QueueCopy) -> None:
        now = await self._inspection.summary(queue_id)
        if not (now and now.is_serving and now.epoch == steered.epoch):
            raise Restoring
