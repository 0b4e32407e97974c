"""Gathers a queue's requests, so that many share one script call.

A round trip costs far more than a request's share of the script. Each queue has one call under way
at most: alone, a request leaves on the next loop tick; under load, batches grow by themselves.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

import structlog

from waiting_room.errors import Problem, Unavailable

log = structlog.get_logger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_SIZE = 200
MOST_PENDING = 20_000
DEADLINE_SECONDS = 1.8
"""From a request's arrival to its answer, the wait for its turn included."""


class Batcher(Generic[Item, Result]):
    def __init__(
        self, run: Callable[[str, str, list[Item], float], Awaitable[Sequence[Result | Problem]]]
    ) -> None:
        """`run` takes a tenant, a queue, the items and a timeout, and answers each item."""
        self._run = run
        self._pending: dict[
            tuple[str, str], list[tuple[Item, Callable[[Result | Problem], None], float]]
        ] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(
        self, tenant_id: str, queue_id: str, item: Item, reply: Callable[[Result | Problem], None]
    ) -> None:
        pending = self._pending.get((tenant_id, queue_id))
        if pending is None:
            pending = self._pending[tenant_id, queue_id] = []
            task = asyncio.create_task(self._drain(tenant_id, queue_id))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif len(pending) >= MOST_PENDING:
            reply(_overloaded())
            return
        pending.append((item, reply, time.monotonic()))

    async def ask(self, tenant_id: str, queue_id: str, item: Item) -> Result:
        future: asyncio.Future[Result | Problem] = asyncio.get_running_loop().create_future()
        self.submit(tenant_id, queue_id, item, partial(_resolve, future))
        result = await future
        if isinstance(result, Problem):
            # One problem may answer a whole batch, and would collect each caller's traceback.
            raise result.with_traceback(None)
        return result

    async def _drain(self, tenant_id: str, queue_id: str) -> None:
        pending = self._pending[tenant_id, queue_id]
        try:
            while pending:
                items, replies, arrivals = zip(*pending[:BATCH_SIZE], strict=True)
                del pending[:BATCH_SIZE]
                timeout_seconds = arrivals[0] + DEADLINE_SECONDS - time.monotonic()
                results = await self._answer(tenant_id, queue_id, list(items), timeout_seconds)
                for reply, result in zip(replies, results, strict=True):
                    try:
                        reply(result)
                    except Exception:
                        log.exception("reply_failed")
        finally:
            del self._pending[tenant_id, queue_id]

    async def _answer(
        self, tenant_id: str, queue_id: str, items: list[Item], timeout_seconds: float
    ) -> Sequence[Result | Problem]:
        try:
            if timeout_seconds < 0.05:
                raise _overloaded()
            return await self._run(tenant_id, queue_id, items, timeout_seconds)
        except Problem as problem:
            return [problem] * len(items)
        except Exception:
            log.exception("batch_failed")
            return [Unavailable("The request could not be served.")] * len(items)


def _resolve(future: asyncio.Future[Result | Problem], result: Result | Problem) -> None:
    if not future.done():
        future.set_result(result)


def _overloaded() -> Unavailable:
    return Unavailable("The waiting room is overloaded. Try again shortly.")
