"""Finishes changes that Postgres committed but that never reached Valkey."""

from contextlib import suppress

from waiting_room.capacity.scripts import Restoring
from waiting_room.services import Services


async def reconcile(services: Services) -> None:
    for tenant_id in await services.tenants.unsynced():
        await services.tenants.sync(tenant_id)
    for queue in await services.queues.unsynced():
        with suppress(Restoring):
            await services.queues.sync(queue)
