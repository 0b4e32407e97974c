"""One load generator's visitors: they wait on sockets, shop, leave and are replaced."""

import asyncio
import itertools
import random
import time
from collections.abc import Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime

from bench.harness.client import Client, Json, for_each
from bench.harness.sockets import SocketClosed, TicketSocket, Trace

SESSION_SECONDS = 1200
REFUSED_FOR_GOOD = (4401, 4404)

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


class Crowd:
    def __init__(self, plan: Plan, source_addresses: list[str]) -> None:
        self._plan = plan
        self._sources = itertools.cycle(source_addresses)
        self._client = Client(plan.port)
        self._chance = random.Random(source_addresses[0])
        self._seen = Observations()
        self._tickets: list[Json] = []
        self._visits: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []
        self._disconnected = 0

    async def join(self, count: int) -> None:
        async def join(_: int) -> None:
            self._tickets.append(await self._join())

        await for_each(range(count), join, at_once=16)

    async def connect(self) -> None:
        async def connect(ticket: Json) -> None:
            self._start(self._visit(ticket, await self._connect(ticket)))

        await for_each(self._tickets, connect, at_once=8)

    async def disconnected(self) -> int:
        if self._errors:
            raise self._errors[0]
        return self._disconnected

    async def finish(self) -> Observations:
        for visit in self._visits:
            visit.cancel()
        if self._errors:
            raise self._errors[0]
        return self._seen

    def _start(self, visit: Coroutine[None, None, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._visits.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._errors.append(error)

        task = asyncio.create_task(visit)
        self._visits.add(task)
        task.add_done_callback(ended)

    async def _visit(self, ticket: Json, socket: TicketSocket) -> None:
        """A visitor, and then each of those who take their place in the crowd."""
        while True:
            try:
                message = await socket.admission()
            except SocketClosed:
                socket = await self._reconnect(ticket, socket.position)
                continue
            with closing(socket):
                if message["status"] == "admitted":
                    await self._shop(ticket, message)
                else:
                    self._seen.lost_places += 1
            ticket = await self._join()
            socket = await self._connect(ticket)

    async def _shop(self, ticket: Json, admitted: Json) -> None:
        plan, token = self._plan, admitted["sessionToken"]
        ends_at = datetime.fromisoformat(admitted["sessionExpiresAt"]).timestamp()
        admitted_at = ends_at - SESSION_SECONDS
        self._seen.admissions.append((admitted_at, time.time() - admitted_at))
        # The first to enter come all at once, so they leave one by one to start an even flow.
        share = min(1, (ticket["position"] or plan.capacity) / plan.capacity)
        leaves_at = admitted_at + plan.shopping_seconds * share
        due = time.time() + self._chance.uniform(0, plan.access_every_seconds)
        while due < leaves_at:
            await asyncio.sleep(due - time.time())
            await self._request("GET", f"/access?queueId={plan.queue_id}", token)
            # Counted from when it was due, so this process's own delays count against the server.
            self._seen.accesses.append((due, time.time() - due))
            due += plan.access_every_seconds
        await asyncio.sleep(leaves_at - time.time())
        await self._request("DELETE", "/access", token)

    async def _join(self) -> Json:
        path = f"/queues/{self._plan.queue_id}/tickets"
        ticket = await self._request("POST", path, self._plan.publishable_key)
        if self._chance.random() < self._plan.traced_share:
            self._seen.traces[ticket["id"]] = []
        return {name: ticket[name] for name in ("id", "ticketToken", "position")}

    async def _request(self, method: str, path: str, token: str) -> Json:
        while True:
            try:
                return await self._client.call(method, path, token)
            except OSError:
                self._seen.failed_requests.append(time.time())
                await asyncio.sleep(0.1)

    async def _connect(self, ticket: Json) -> TicketSocket:
        trace, source = self._seen.traces.get(ticket["id"]), next(self._sources)
        for _ in range(300):
            with suppress(TimeoutError, ConnectionRefusedError, ConnectionResetError):
                try:
                    return await TicketSocket.open(self._plan.port, ticket, source, trace)
                except SocketClosed as closed:
                    if closed.code in REFUSED_FOR_GOOD:
                        raise
            await asyncio.sleep(self._chance.uniform(0, 2))
        raise ConnectionError("the service keeps refusing a socket")

    async def _reconnect(self, ticket: Json, position: int | None) -> TicketSocket:
        dropped_at = time.time()
        self._disconnected += 1
        await asyncio.sleep(self._chance.uniform(0, self._plan.reconnect_seconds))
        socket = await self._connect(ticket)
        self._disconnected -= 1
        self._seen.outages.append((dropped_at, time.time() - dropped_at))
        self._seen.lost_places += (socket.position or 0) > (position or 0)
        return socket
