"""Finishes changes that Postgres committed but that never reached Valkey."""

import structlog
from pydantic import ValidationError

from waiting_room.capacity.scripts import Restoring
from waiting_room.queues.registry import Queues
from waiting_room.tenants import Tenants

log = structlog.get_logger(__name__)


async def reconcile(tenants: Tenants, queues: Queues) -> None:
    for tenant_id in await tenants.unsynced():
        await tenants.sync(tenant_id)
    for queue in await queues.unsynced():
        try:
            await queues.sync(queue)
        except Restoring:
            continue
        except ValidationError:
            log.error("settings_unreadable", queue_id=queue.id)
