"""Why Valkey lacks a queue: only Postgres can say whether it ever was."""

from waiting_room.capacity.scripts import WAKE_CHANNEL, Restoring, no_such_queue
from waiting_room.errors import Problem
from waiting_room.stores.directory import Directory
from waiting_room.stores.valkey import ValkeyClient


async def explain_missing(
    directory: Directory, valkey: ValkeyClient, tenant_id: str | None, queue_id: str
) -> Problem:
    owner = await directory.owner_of(queue_id)
    if not owner or tenant_id not in (None, owner):
        return no_such_queue()
    await valkey.command("PUBLISH", WAKE_CHANNEL, queue_id)
    return Restoring()
