"""Gathers the queues that have a few records each into groups for the relay."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice

import structlog

from waiting_room.errors import Unavailable
from waiting_room.history.group_relay import Remainder
from waiting_room.runtime.turns import RETRY_SECONDS

log = structlog.get_logger(__name__)

GROUP_SIZE = 100
TENANT_SHARE = 50
"""Bounds what one tenant's endpoints can add to a group."""
REST_SECONDS = 0.1
"""Lets the next group fill. A record that finds the relay at rest for longer leaves at once."""


class Groups:
    def __init__(
        self,
        relay_group: Callable[[Sequence[str]], Awaitable[Remainder]],
        relay_alone: Callable[[str], None],
    ) -> None:
        self._relay_group = relay_group
        self._relay_alone = relay_alone
        self._waiting: dict[str, dict[str, None]] = {}
        """Tenants in the order of their turns, and each one's queues in the order they came."""
        self._has_work = asyncio.Event()

    def add(self, tenant_id: str, queue_id: str) -> None:
        self._waiting.setdefault(tenant_id, {})[queue_id] = None
        self._has_work.set()

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            group = self._take()
            rest_seconds = 0 if self._waiting else REST_SECONDS
            try:
                rest = await self._relay_group(list(group))
            except Unavailable:
                rest, rest_seconds = Remainder(again=set(group)), RETRY_SECONDS
            except Exception:
                log.exception("maintenance_failed")
                rest = Remainder(alone=set(group))
            for queue_id in rest.alone:
                self._relay_alone(queue_id)
            # Later, so that queues that stay locked cannot keep this loop busy.
            again = {queue_id: group[queue_id] for queue_id in rest.again - rest.alone}
            if again:
                asyncio.get_running_loop().call_later(REST_SECONDS, self._add_all, again)
            await asyncio.sleep(rest_seconds)

    def _add_all(self, tenants_by_queue: dict[str, str]) -> None:
        for queue_id, tenant_id in tenants_by_queue.items():
            self.add(tenant_id, queue_id)

    def _take(self) -> dict[str, str]:
        """A queue of each tenant in turn. Returns their tenants by queue."""
        group: dict[str, str] = {}
        for _ in range(TENANT_SHARE):
            for tenant_id in list(islice(self._waiting, GROUP_SIZE - len(group))):
                queue_ids = self._waiting.pop(tenant_id)
                group[queue_id := next(iter(queue_ids))] = tenant_id
                del queue_ids[queue_id]
                if queue_ids:
                    self._waiting[tenant_id] = queue_ids
        if not self._waiting:
            self._has_work.clear()
        return group
