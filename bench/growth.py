"""How the cost of each operation grows with the line and with the number of queues.

  line     join, poll, /access and admission in one queue, as its line grows
  queues   the same beside more and more idle queues, and then spread over all of them
  thin     one admitted join in each of many queues, in batched joins of the same round
  kinds    a token that /access has not seen, and joins with a subject or an identity token

Costs are CPU time per operation, history included. A batched join is one of `bench.compare`'s,
which needs `wrk`. Thin joins are timed until six seconds after history has them all, so that trims
and sweeps count too. The run fails if a record is then left in Valkey.
"""

import asyncio
import itertools
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import BigInteger, func
from sqlmodel import col, select

from bench.compare import join_load
from bench.harness.client import Json, for_each
from bench.harness.identity_provider import identity_provider
from bench.harness.processes import MIB, cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Service, running_service
from bench.valkey_memory import valkey_bytes
from waiting_room.capacity.scripts import KEY_NAMES, queue_keys
from waiting_room.queues.tables import QueueRow
from waiting_room.stores.postgres.database import Database
from waiting_room.stores.valkey import ValkeyClient

MAX_THIN_JOIN = 20
AFTERMATH_SECONDS = 6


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

        before = await self.admissions_in_history()
        with self.timed(f"{label}: join and admission"):
            in_turn = itertools.islice(itertools.cycle(queue_ids), self.options.operations)
            await for_each(in_turn, join)
            await self.admissions_in_history(before + len(tickets))
        await self.reads(label, tickets, tickets)

    async def thin(self) -> None:
        service, options = self.service, self.options
        queue_ids: list[str] = []

        async def create(_: int) -> None:
            queue_ids.append(await service.create_queue(capacity=1_000_000))

        await for_each(range(options.thin_queues), create, at_once=8)
        batched_joins = await join_load(service, options)
        await batched_joins(1)
        for number in range(1, options.rounds + 1):
            progress(f"thin: round {number} of {options.rounds}")
            with cost_of(service.own, service.stores) as batched:
                count, _ = await batched_joins(options.join_seconds)
            with cost_of(service.own, service.stores) as thin:
                await for_each(queue_ids, service.join)
                await self.admissions_in_history(number * len(queue_ids))
                await asyncio.sleep(AFTERMATH_SECONDS)
            await self.require_no_records(queue_ids)
            unit = (batched.own_seconds + batched.stores_seconds) / count
            own, stores = thin.own_seconds / len(queue_ids), thin.stores_seconds / len(queue_ids)
            label = f"one admitted join in each of {len(queue_ids):,} queues"
            self.report.add("batched join, stores included", unit * 1e6, "µs")
            self.report.add(label, own * 1e6, "µs")
            self.report.add(f"{label}: stores", stores * 1e6, "µs")
            ratio = (own + stores) / unit
            self.report.add(f"{label}: in all", ratio, "batched joins", at_most=MAX_THIN_JOIN)

    async def admissions_in_history(self, at_least: int = 0) -> int:
        """Of all queues, since asking each through the API would cost more than its join."""
        admitted = func.sum(col(QueueRow.totals)["admitted"].astext.cast(BigInteger))
        database = Database(str(self.service.settings.database_url))
        try:
            for _ in range(600):
                [count] = await database.rows(select(func.coalesce(admitted, 0)))
                if count >= at_least:
                    return int(count)
                await asyncio.sleep(1)
        finally:
            await database.close()
        raise BenchError(f"waited ten minutes for {at_least} admissions in history")

    async def require_no_records(self, queue_ids: list[str]) -> None:
        valkey = ValkeyClient(str(self.service.settings.valkey_url))
        try:
            for queue_id in queue_ids:
                if await valkey.command("XLEN", queue_keys(queue_id)[KEY_NAMES.index("records")]):
                    raise BenchError("the relay was still at work when the timing ended")
        finally:
            await valkey.close()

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
    parts = {"line": Bench.line, "queues": Bench.queues, "thin": Bench.thin, "kinds": Bench.kinds}
    for part in options.parts.split(","):
        if part not in parts:
            raise BenchError(f"--parts takes line, queues, thin and kinds, not {part!r}")
        async with running_service(allow_private_targets="127.0.0.1") as service:
            await parts[part](Bench(service, options, report))


if __name__ == "__main__":
    main(
        growth,
        parts=("line,queues,thin,kinds", "line,queues,thin,kinds"),
        waiting=("10000,100000,1500000", "1000,5000"),
        queues=("10,10000", "10,100"),
        thin_queues=(10_000, 100),
        join_seconds=(5, 1),
        operations=(10_000, 500),
        rounds=(3, 1),
        idle_seconds=(15, 1),
    )
