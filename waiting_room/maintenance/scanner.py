"""Looks at every queue, after anything that may have lost a wake-up, and now and then in any case.

It also puts back what Valkey must hold for the service to do without Postgres.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from sqlmodel import col, select

from waiting_room.errors import NotFound
from waiting_room.maintenance.schema_mark import note_migrated
from waiting_room.services import Services
from waiting_room.store.tables import QueueRow

FULL_SCAN_SECONDS = 600
SCANNED_PER_SECOND = 2000


class Scanner:
    def __init__(self, services: Services, look_at: Callable[[str], None]) -> None:
        self._services = services
        self._look_at = look_at
        self._due_at = 0.0
        self._up_since_ms = 0
        self._is_history_due = False
        self._enlisted: set[str] = set()

    def scan_soon(self) -> None:
        self._due_at = 0

    async def scan_valkey_if_due(self) -> None:
        # The heartbeat starts anew when Valkey is emptied, which drops no connection.
        up_since_ms = self._services.scripts.up_since_ms
        if time.monotonic() < self._due_at and up_since_ms == self._up_since_ms:
            return
        self._enlisted = set(await self._services.queues.control.enlisted())
        self._due_at, self._up_since_ms = time.monotonic() + FULL_SCAN_SECONDS, up_since_ms
        self._is_history_due = True
        await self._scan(self._enlisted)

    async def scan_history_if_due(self) -> None:
        """A loop of its own, so that a Postgres that hangs holds up no other scan."""
        if not self._is_history_due:
            return
        self._is_history_due = False
        try:
            await self._scan_history()
        except Exception:
            self._is_history_due = True
            raise

    async def _scan_history(self) -> None:
        query = select(QueueRow.id, QueueRow.tenant_id).where(col(QueueRow.deleted_at).is_(None))
        async with self._services.database.session() as session:
            owners = dict((await session.exec(query)).all())
        await self._scan(owners.keys() - self._enlisted)
        for tenant_id in set(owners.values()):
            with suppress(NotFound):
                await self._services.tenants.get(tenant_id, max_age_seconds=0)
        await note_migrated(self._services)

    async def _scan(self, queue_ids: Collection[str]) -> None:
        for count, queue_id in enumerate(queue_ids, 1):
            self._look_at(queue_id)
            if count % 100 == 0:
                await asyncio.sleep(100 / SCANNED_PER_SECOND)
