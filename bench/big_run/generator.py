"""What the load generators share: the plan, their tasks, and the notes they take."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field

from bench.harness.client import CONNECTIONS, Client, Json
from bench.harness.sockets import Trace

# When something began, and how many seconds it took.
Timing = tuple[float, float]


@dataclass(frozen=True)
class Plan:
    port: int
    queue_id: str
    publishable_key: str
    capacity: int
    shopping_seconds: float
    access_every_seconds: float
    reconnect_seconds: float
    traced_share: float


@dataclass
class Observations:
    """Times are by the wall clock, which the stores and every load generator share."""

    admissions: list[Timing] = field(default_factory=list)
    accesses: list[Timing] = field(default_factory=list)
    outages: list[Timing] = field(default_factory=list)
    failed_requests: list[float] = field(default_factory=list)
    traces: dict[str, Trace] = field(default_factory=dict)
    lost_places: int = 0


class Generator:
    def __init__(self, plan: Plan, connections: int = CONNECTIONS) -> None:
        self._plan = plan
        self._client = Client(plan.port, connections)
        self._seen = Observations()
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []

    async def finish(self) -> Observations:
        for task in self._tasks:
            task.cancel()
        if self._errors:
            raise self._errors[0]
        return self._seen

    def _start(self, work: Coroutine[None, None, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._errors.append(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)

    async def _request(self, method: str, path: str, token: str) -> Json:
        while True:
            try:
                return await self._client.call(method, path, token)
            except OSError:
                await self._note_failure()

    async def _note_failure(self) -> None:
        self._seen.failed_requests.append(time.time())
        await asyncio.sleep(0.1)
