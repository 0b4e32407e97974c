"""Finishes changes that Postgres committed but that never reached Valkey."""

import structlog
from pydantic import ValidationError

from waiting_room.capacity.scripts import Restoring
from waiting_room.services import Services

log = structlog.get_logger(__name__)


async def reconcile(services: Services) -> None:
    for tenant_id in await services.tenants.unsynced():
        await services.tenants.sync(tenant_id)
    for queue in await services.queues.unsynced():
        try:
            await services.queues.sync(queue)
        except Restoring:
            continue
        except ValidationError:
            log.error("settings_unreadable", queue_id=queue.id)
