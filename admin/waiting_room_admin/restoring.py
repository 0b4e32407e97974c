"""Commands restore a queue that needs it: with the service stopped, nobody else would."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import typer

from waiting_room.capacity.scripts import Restoring
from waiting_room.history.relay import Superseded
from waiting_room.model.queue import QueueView
from waiting_room.services import Services

Result = TypeVar("Result")

WAIT_SECONDS = 120
RETRY_SECONDS = 0.25


async def describe(services: Services, queue_id: str, *, may_wait: bool = True) -> QueueView:
    read = partial(services.queues.control.describe, None, queue_id)
    return await once_restored(services, queue_id, read, may_wait=may_wait)


async def once_restored(
    services: Services,
    queue_id: str,
    work: Callable[[], Awaitable[Result]],
    *,
    may_wait: bool = True,
) -> Result:
    """A refusal also wakes maintenance, which may well get the lease before this process does."""
    deadline, refusals = time.monotonic() + (WAIT_SECONDS if may_wait else 0), 0
    while True:
        with suppress(Restoring, Superseded):
            return await work()
        refusals += 1
        if refusals > 1:
            if time.monotonic() >= deadline:
                raise Restoring
            if refusals == 2:
                typer.echo(f"Waiting for {queue_id} to be restored.", err=True)
            await asyncio.sleep(RETRY_SECONDS)
        with suppress(Restoring):
            await services.recovery.recover(queue_id)
