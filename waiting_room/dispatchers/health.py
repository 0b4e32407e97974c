"""How each lane of deliveries is doing, across all tenants."""

import math
from dataclasses import dataclass
from itertools import product

from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.lanes import Lane
from waiting_room.dispatchers.sql import SQL
from waiting_room.stores.postgres.database import Database

LANE_HEALTH = SQL["lane_health"]


@dataclass(frozen=True)
class LaneHealth:
    channel: str
    lane: str
    depth: int = 0
    oldest_pending_seconds: float = 0
    overdue_seconds: float = 0
    """How long ago the first in line was due."""
    retrying: int = 0
    expired_leases: int = 0
    workers: int = 0
    idle_seconds: float = math.inf
    """How long ago a worker last took anything."""

    def problem(self, stuck_after_seconds: float) -> str | None:
        """A long backlog that moves is no problem, and nor is a delivery that waits to retry."""
        if not self.workers:
            return "no worker"
        if min(self.overdue_seconds, self.idle_seconds) > stuck_after_seconds:
            return "stuck"
        return None


async def lane_health(database: Database) -> list[LaneHealth]:
    async with database.transaction() as connection:
        rows = (await connection.exec_driver_sql(LANE_HEALTH)).mappings().all()
    found = {
        (row["channel"], row["lane"]): LaneHealth(
            **{name: value for name, value in row.items() if value is not None}
        )
        for row in rows
    }
    return [found.get(names) or LaneHealth(*names) for names in product(ChannelName, Lane)]
