"""How the cost of each operation grows with the line and with the number of queues.

  line     join, poll, /access and admission in one queue, as its line grows
  queues   the same beside more and more idle queues, and then spread over all of them
  kinds    a token that /access has not seen, and joins with a subject or an identity token

Costs are CPU time per operation, history included.
"""

import asyncio
import itertools
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.harness.client import Json, for_each
from bench.harness.identity_provider import identity_provider
from bench.harness.processes import MIB, cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Service, running_service
from bench.valkey_memory import valkey_bytes


@dataclass
class Bench:
    service: Service
    options: Options
    report: Report

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        with cost_of(self.service.own, self.service.stores) as cost:
            yield
        self.report.add(name, cost.own_seconds / self.options.operations * 1e6, "µs")
        self.report.add(
            f"{name}: stores", cost.stores_seconds / self.options.operations * 1e6, "µs"
        )

    async def poll(self, ticket: Json) -> None:
        await self.service.client.call("GET", f"/tickets/{ticket['id']}", ticket["ticketToken"])

    async def access(self, ticket: Json) -> None:
        path = f"/access?queueId={ticket['queueId']}"
        await self.service.client.call("GET", path, ticket["sessionToken"])

    async def full_queue(self) -> tuple[str, list[Json]]:
        """A queue whose slots are all taken, and the tickets that hold them."""
        queue_id = await self.service.create_queue(capacity=self.options.operations)
        sessions = await self.service.join_many(queue_id, self.options.operations)
        await self.service.history_caught_up(queue_id)
        return queue_id, sessions

    async def reads(self, label: str, tickets: list[Json], sessions: list[Json]) -> None:
        for name, read, held in ("poll", self.poll, tickets), ("/access", self.access, sessions):
            for _ in range(3):  # So that each worker has seen most of the tokens.
                await for_each(held, read)
            with self.timed(f"{label}: {name}"):
                await for_each(held, read)

    async def operations(self, label: str, queue_id: str, sessions: list[Json]) -> None:
        """Admits as many as it joins, so the line keeps its length."""
        service, count = self.service, self.options.operations
        for _ in range(self.options.rounds):
            with self.timed(f"{label}: join"):
                tickets = await service.join_many(queue_id, count)
                await service.history_caught_up(queue_id)
            await self.reads(label, tickets, sessions)
            capacity = (await service.stats(queue_id))["capacity"] + count
            with self.timed(f"{label}: admission"):
                await service.admit(queue_id, capacity)

    async def at_rest(self, label: str) -> None:
        service = self.service
        self.report.add(f"{label}: Valkey's memory", await valkey_bytes(service) / MIB, "MiB")
        self.report.add(f"{label}: service's memory", service.own.pss_bytes() / MIB, "MiB")
        with cost_of(service.own, service.stores) as cost:
            await asyncio.sleep(self.options.idle_seconds)
        for name, seconds in ("idle", cost.own_seconds), ("idle: stores", cost.stores_seconds):
            self.report.add(f"{label}: {name}", seconds / cost.wall_seconds * 100, "% of a core")

    async def line(self) -> None:
        queue_id, sessions = await self.full_queue()
        for size in map(int, self.options.waiting.split(",")):
            progress(label := f"{size:,} waiting")
            missing = size - (await self.service.stats(queue_id))["waiting"]
            await self.service.fill(queue_id, missing)
            await self.at_rest(label)
            await self.operations(label, queue_id, sessions)

    async def queues(self) -> None:
        queue_id, sessions = await self.full_queue()
        others: list[str] = []

        async def create(_: int) -> None:
            others.append(await self.service.create_queue(capacity=1_000_000))

        sizes = [int(size) for size in self.options.queues.split(",")]
        for size in sizes:
            progress(label := f"{size:,} queues")
            await for_each(range(size - len(others)), create, at_once=8)
            await self.at_rest(label)
            await self.operations(label, queue_id, sessions)
        # Only now, because a queue with tickets is no longer idle.
        for size in sizes:
            progress(label := f"spread over {size:,} queues")
            for _ in range(self.options.rounds):
                await self.spread(label, others[:size])

    async def spread(self, label: str, queue_ids: list[str]) -> None:
        tickets: list[Json] = []

        async def join(queue_id: str) -> None:
            tickets.append(await self.service.join(queue_id))

        with self.timed(f"{label}: join and admission"):
            in_turn = itertools.islice(itertools.cycle(queue_ids), self.options.operations)
            await for_each(in_turn, join)
            # Asking every queue would cost more than the joins. The latest are written last.
            await for_each(tickets[-20:], self.service.history_has, at_once=1)
        await self.reads(label, tickets, tickets)

    async def kinds(self) -> None:
        service, count = self.service, self.options.operations
        async with identity_provider() as provider:
            await service.api("PUT", "/identity", provider.config)
            for _ in range(self.options.rounds):
                queue_id, sessions = await self.full_queue()
                with self.timed("/access with a first-seen token"):
                    await for_each(sessions, self.access)
                with self.timed("poll with a first-seen token"):
                    await for_each(sessions, self.poll)
                subjects = [{"subject": str(uuid.uuid4())} for _ in range(count)]
                await self.joins("join with a subject", queue_id, service.api_key, subjects)
                tokens = [{"identityToken": provider.token(uuid.uuid4())} for _ in range(count)]
                key = service.publishable_key
                await self.joins("join with an RS256 identity token", queue_id, key, tokens)

    async def joins(self, name: str, queue_id: str, key: str, bodies: list[Json]) -> None:
        path = f"/queues/{queue_id}/tickets"
        with self.timed(name):
            await for_each(bodies, lambda body: self.service.client.call("POST", path, key, body))
            await self.service.history_caught_up(queue_id)


async def growth(options: Options, report: Report) -> None:
    parts = {"line": Bench.line, "queues": Bench.queues, "kinds": Bench.kinds}
    for part in options.parts.split(","):
        if part not in parts:
            raise BenchError(f"--parts takes line, queues and kinds, not {part!r}")
        async with running_service(allow_private_targets="127.0.0.1") as service:
            await parts[part](Bench(service, options, report))


if __name__ == "__main__":
    main(
        growth,
        parts=("line,queues,kinds", "line,queues,kinds"),
        waiting=("10000,100000,1500000", "1000,5000"),
        queues=("10,10000", "10,100"),
        operations=(10_000, 500),
        rounds=(3, 1),
        idle_seconds=(15, 1),
    )
