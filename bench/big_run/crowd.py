"""One load generator's visitors: they wait on sockets, shop, leave and are replaced."""

import asyncio
import itertools
import random
import time
from contextlib import closing, suppress
from datetime import datetime

import orjson

from bench.big_run.generator import Generator, Plan
from bench.harness.client import HOST, Json, for_each
from bench.harness.sockets import SocketClosed, TicketSocket

SESSION_SECONDS = 1200
NAP_SECONDS, AWAKE_SECONDS = 0.08, 0.003
REFUSED_FOR_GOOD = (4401, 4404)


class Crowd(Generator):
    def __init__(self, plan: Plan, source_addresses: list[str]) -> None:
        super().__init__(plan)
        self._sources = itertools.cycle(source_addresses)
        self._chance = random.Random(source_addresses[0])
        self._tickets: list[Json] = []
        self._disconnected = 0

    async def join(self, count: int) -> None:
        async def join(_: int) -> None:
            self._tickets.append(await self._join())

        await for_each(range(count), join, at_once=16)

    async def connect(self, site_port: int) -> None:
        _, self._site = await asyncio.open_connection(HOST, site_port)

        async def connect(ticket: Json) -> None:
            self._start(self._visit(ticket, await self._connect(ticket)))

        await for_each(self._tickets, connect, at_once=8)
        self._start(self._doze())

    async def _doze(self) -> None:
        """Waking for each message takes much of the machine. A nap adds to the delays reported."""
        while True:
            time.sleep(NAP_SECONDS)
            await asyncio.sleep(AWAKE_SECONDS)

    async def disconnected(self) -> int:
        if self._errors:
            raise self._errors[0]
        return self._disconnected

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
                    await self._shop(ticket, message, socket)
                else:
                    self._seen.lost_places += 1
            ticket = await self._join()
            socket = await self._connect(ticket)

    async def _shop(self, ticket: Json, admitted: Json, socket: TicketSocket) -> None:
        plan = self._plan
        ends_at = datetime.fromisoformat(admitted["sessionExpiresAt"]).timestamp()
        admitted_at = ends_at - SESSION_SECONDS
        self._seen.admissions.append((admitted_at, time.time() - admitted_at))
        # The first to enter come all at once, so they leave one by one to start an even flow.
        share = min(1, (ticket["position"] or plan.capacity) / plan.capacity)
        leaves_at = admitted_at + plan.shopping_seconds * share
        self._site.write(orjson.dumps([admitted["sessionToken"], leaves_at]) + b"\n")
        with suppress(SocketClosed):
            while True:
                await socket.receive()

    async def _join(self) -> Json:
        path = f"/queues/{self._plan.queue_id}/tickets"
        ticket = await self._request("POST", path, self._plan.publishable_key)
        if self._chance.random() < self._plan.traced_share:
            self._seen.traces[ticket["id"]] = []
        return {name: ticket[name] for name in ("id", "ticketToken", "position")}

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
