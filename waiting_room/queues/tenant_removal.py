"""Removes a tenant and all that it has from both stores. If it is cut short, run it again."""

from sqlalchemy import delete, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col

from waiting_room.history.retention import drop_queue
from waiting_room.queues.tables import QueueRow
from waiting_room.services import Services
from waiting_room.tenants.removals import Removals, removal_digest
from waiting_room.tenants.tables import RemovedTenantRow, TenantRow

REMOVE_SECONDS = 600


async def remove_tenant(services: Services, tenant_id: str) -> None:
    await services.comparison.ensure()
    await services.tenants.set_disabled(tenant_id, True)
    await Removals(services.valkey).note(tenant_id)
    # The new epoch shuts out any relay that still carries records.
    retire = (
        update(QueueRow)
        .where(col(QueueRow.tenant_id) == tenant_id)
        .values(deleted_at=func.coalesce(QueueRow.deleted_at, func.now()), epoch=QueueRow.epoch + 1)
        .returning(col(QueueRow.id))
    )
    while True:
        async with services.database.transaction(REMOVE_SECONDS) as connection:
            queue_ids = (await connection.scalars(retire)).all()
            if not queue_ids:
                removal = insert(RemovedTenantRow).values(digest=removal_digest(tenant_id))
                await connection.execute(removal.on_conflict_do_nothing())
                await connection.execute(delete(TenantRow).where(col(TenantRow.id) == tenant_id))
                break
        for queue_id in queue_ids:
            await services.queues.control.forget(queue_id)
        # A key works for a moment more, and may have made another queue by the end of this.
        for queue_id in queue_ids:
            await drop_queue(services.database, queue_id)
    await services.tenants.sync(tenant_id)
    await services.directory.changed()
