"""Makes the webhook deliveries that were too many for the transaction of their events."""

import asyncio
from contextlib import suppress

from waiting_room.dispatchers.lanes import WAKE_UP
from waiting_room.dispatchers.ledger import Ledger
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.errors import Unavailable


class FanOut:
    def __init__(self, ledger: Ledger, settings: DispatchSettings) -> None:
        self._ledger = ledger
        self._settings = settings
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            with suppress(Unavailable):
                if await self.serve_each_tenant():
                    continue
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.dispatch_sweep_seconds):
                    await self._woken.wait()

    async def serve_each_tenant(self) -> bool:
        """One fan-out of each. Says whether there was any."""
        tenant_id, lanes = "", self._settings.dispatch_lanes
        while served := await self._ledger.run("fan_out", tenant_id, lanes, WAKE_UP):
            tenant_id = served[0]["tenant_id"]
        return bool(tenant_id)
