"""Why Valkey lacks a queue: only Postgres can say whether it ever was."""

from sqlmodel import col, select

from waiting_room.cache import Cache
from waiting_room.capacity.scripts import WAKE_CHANNEL, Restoring, no_such_queue
from waiting_room.errors import Problem
from waiting_room.store.database import Database
from waiting_room.store.history import VISITOR_TIMEOUT_SECONDS
from waiting_room.store.tables import QueueRow
from waiting_room.valkey_client import ValkeyClient


class MissingQueues:
    def __init__(self, database: Database, valkey: ValkeyClient) -> None:
        self._database = database
        self._valkey = valkey
        self._owners = Cache(self._find_owner, ttl_seconds=1)

    async def explain(self, tenant_id: str | None, queue_id: str) -> Problem:
        owner = await self._owners.get(queue_id)
        return Restoring() if owner and tenant_id in (None, owner) else no_such_queue()

    async def _find_owner(self, queue_id: str) -> str | None:
        query = select(QueueRow.tenant_id).where(
            QueueRow.id == queue_id, col(QueueRow.deleted_at).is_(None)
        )
        async with self._database.session(VISITOR_TIMEOUT_SECONDS) as session:
            owner = (await session.exec(query)).first()
        if owner:
            await self._valkey.command("PUBLISH", WAKE_CHANNEL, queue_id)
        return owner
