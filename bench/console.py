"""Ten open consoles, on a queue with a long history, while it admits as fast as it can.

Each console polls the live view as the page does, and opens another view every second, which is
more than a person would. Rounds with and without consoles alternate on the same service.
"""

import asyncio
import base64
import itertools
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import httpx

from bench.harness.client import HOST, Client
from bench.harness.remote import remote
from bench.harness.report import BenchError, Options, Report, main, percentile, progress
from bench.harness.servers import Service, running_service
from waiting_room.capacity.codec import Entry, Record, pack_ticket
from waiting_room.history.writer import HistoryBatch, write_batches
from waiting_room.model.ids import ticket_id_of
from waiting_room.model.ticket import PRIORITY_RANGE, TOP_PRIORITY, Ticket
from waiting_room.stores.postgres.database import Database
from waiting_room.web.console_cookie import GUARD_HEADER, NAME

PAST_MS = 6 * 3600 * 1000
BATCH_TICKETS = 5000
WARM_UP_SECONDS = 6
ENDS = [("completed", None)] * 8 + [("session_expired", "unclaimed"), ("cancelled", "left")]


class Request(NamedTuple):
    name: str
    path: str
    method: str = "GET"
    body: object = None


def past_sale(count: int) -> Iterator[Entry]:
    """Each ticket's records, over the last hours. All stand in one entry, at its end."""
    chance, start_ms = random.Random(1), time.time_ns() // 1_000_000 - PAST_MS - 60_000
    for number in range(count):
        at_ms = start_ms + number * PAST_MS // count
        member = base64.urlsafe_b64encode(chance.randbytes(12)).decode()
        status, reason = chance.choice(ENDS)
        fields = Ticket(
            member,
            joined_at_ms=at_ms - chance.randrange(3_600_000),
            place=TOP_PRIORITY * PRIORITY_RANGE + number,
            subject=f"person-{number}",
            admitted_at_ms=at_ms,
            reason=reason,
            ended_at_ms=at_ms,
        )._replace(status=status)  # type: ignore[arg-type]
        seq, kinds = start_ms * 1000 + number * 3, ("joined", "admitted", status)
        packed = pack_ticket(fields)
        yield (
            at_ms,
            [Record(seq + n, f"ticket.{kind}", member, packed) for n, kind in enumerate(kinds)],
        )


async def write_past(service: Service, queue_id: str, count: int) -> None:
    """Through the relay's own writer, so that the charts have hours to show."""
    database, entries = Database(str(service.settings.database_url)), past_sale(count)
    async with database.transaction() as connection:
        tenant_id = (await connection.exec_driver_sql("SELECT id FROM tenants")).scalar_one()
    while part := list(itertools.islice(entries, BATCH_TICKETS)):
        async with database.transaction(120) as connection:
            await write_batches(connection, [HistoryBatch(tenant_id, queue_id, part, 0)])
    await database.close()
    if (await service.api("GET", f"/queues/{queue_id}/report"))["joined"] != count:
        raise BenchError("the report does not count the past sale")


def live_view(queue_id: str) -> list[tuple[float, Request]]:
    """Each request, after the seconds between its repeats."""
    queue = f"/queues/{queue_id}"
    return [
        (2, Request("queue", queue)),
        (2, Request("stats", f"{queue}/stats")),
        (2, Request("status", f"{queue}/status")),
        (2, Request("series, 1 min", f"{queue}/series?seconds=60")),
        (5, Request("series, 15 min", f"{queue}/series?seconds=900")),
    ]


def other_views(queue_id: str) -> list[Request]:
    queue = f"/queues/{queue_id}"
    ticket_id = ticket_id_of(queue_id, next(past_sale(1))[1][0].member or "")
    return [
        Request("overview", "/overview?limit=50"),
        Request("series, 6 h", f"{queue}/series?seconds=21600"),
        Request("report", f"{queue}/report"),
        Request("tickets", f"{queue}/tickets?limit=50"),
        Request("waiting tickets", f"{queue}/tickets?status=waiting&limit=50"),
        Request("person", "/tickets?subject=person-0&limit=20"),
        Request("ticket", f"/tickets/{ticket_id}"),
        Request("timeline", f"{queue}/events?ticketId={ticket_id}"),
        Request("deliveries", "/deliveries?status=failed&order=newest&limit=50"),
        Request("audit log", "/audit?order=newest&limit=50"),
        Request("set message", queue, "PATCH", {"message": "Nearly there"}),
    ]


class Consoles:
    def __init__(self, port: int, headers: str, queue_id: str, count: int) -> None:
        self._client, self._headers = Client(port), headers
        self._queue_id, self._count = queue_id, count
        self._chance = random.Random(1)
        self._latencies_ms: dict[str, list[float]] = defaultdict(list)
        self._failures = 0

    async def warm_up(self) -> None:
        """The consoles have been open for a while: every worker has run each query before."""
        await self.open()
        await asyncio.sleep(WARM_UP_SECONDS)
        await self.close()
        self._latencies_ms.clear()

    async def open(self) -> None:
        self._is_open = True
        self._polls = []
        views = other_views(self._queue_id)
        for number in range(self._count):
            others = views[number % len(views) :] + views[: number % len(views)]
            rhythms = [(seconds, [each]) for seconds, each in live_view(self._queue_id)]
            for seconds, requests in [*rhythms, (1, others)]:
                self._polls.append(asyncio.create_task(self._poll(seconds, requests)))

    async def close(self) -> tuple[dict[str, list[float]], int]:
        """The latencies and failures of all rounds so far."""
        self._is_open = False
        await asyncio.gather(*self._polls)
        return dict(self._latencies_ms), self._failures

    async def _poll(self, seconds: float, requests: Sequence[Request]) -> None:
        await asyncio.sleep(self._chance.random() * seconds)
        for name, path, method, body in itertools.cycle(requests):
            if not self._is_open:
                return
            started = time.monotonic()
            reply = await self._client.send(method, path, body=body, headers=self._headers)
            self._latencies_ms[name].append((time.monotonic() - started) * 1000)
            self._failures += reply.status != 200
            await asyncio.sleep(seconds)


async def admission_rate(service: Service, queue_id: str, count: int) -> float:
    active, started = (await service.stats(queue_id))["active"], time.monotonic()
    await service.admit(queue_id, active + count)
    return count / (time.monotonic() - started)


async def export_rate(browser: httpx.AsyncClient, queue_id: str) -> float:
    lines, started = 0, time.monotonic()
    async with browser.stream("GET", f"/queues/{queue_id}/tickets.csv") as reply:
        async for part in reply.raise_for_status().aiter_bytes():
            lines += part.count(b"\n")
    return lines / (time.monotonic() - started)


async def console(options: Options, report: Report) -> None:
    async with (
        running_service() as service,
        httpx.AsyncClient(
            base_url=f"http://{HOST}:{service.client.port}", timeout=60, trust_env=False
        ) as browser,
    ):
        queue_id = await service.create_queue(capacity=0)
        progress(f"Writing {options.ended:,} ended tickets")
        await write_past(service, queue_id, options.ended)
        key = {"Authorization": f"Bearer {service.api_key}"}
        key_id = (await browser.post("/admin/session", headers=key)).json()["keyId"]
        headers = f"Cookie: {NAME}={browser.cookies[NAME]}\r\n{GUARD_HEADER}: {key_id}\r\n"

        rates: dict[bool, list[float]] = {False: [], True: []}
        with remote(Consoles, service.client.port, headers, queue_id, options.consoles) as consoles:
            await consoles.call("warm_up")
            for number in range(options.rounds):
                progress(f"Round {number + 1} of {options.rounds}")
                # History grows as the rounds go, so neither kind always comes last.
                for is_watched in (True, False) if number % 2 else (False, True):
                    await service.fill(queue_id, options.waiting)
                    if is_watched:
                        await consoles.call("open")
                    rate = await admission_rate(service, queue_id, options.waiting)
                    rates[is_watched].append(rate)
                    if is_watched:
                        latencies, failures = await consoles.call("close")

        for alone, watched in zip(rates[False], rates[True], strict=True):
            report.add("admissions, no console", alone, "per second")
            report.add("admissions, consoles open", watched, "per second")
        kept = statistics.median(rates[True]) / statistics.median(rates[False])
        report.add("share of the rate kept", kept, at_least=0.75)
        report.add("console requests", sum(map(len, latencies.values())))
        report.add("failed requests", failures, at_most=0)
        for request in [*(each for _, each in live_view(queue_id)), *other_views(queue_id)]:
            p95 = percentile(latencies.get(request.name, ()), 95)
            report.add(f"{request.name}: 95th percentile", p95, "ms", at_most=200)
        progress("Exporting")
        report.add("CSV export", await export_rate(browser, queue_id), "tickets per second")


if __name__ == "__main__":
    main(
        console,
        ended=(1_000_000, 10_000),
        waiting=(150_000, 20_000),
        consoles=(10, 10),
        rounds=(3, 1),
    )
