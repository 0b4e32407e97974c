"""What one queue's biggest moments cost another queue.

A pre-queue opens, and then its line is closed. Meanwhile a separate process joins, polls and
checks access on a small queue, at a fixed rate. Each latency counts from when its request was
due, so a stall is charged to every request that it held up.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta

from bench.harness.client import Client
from bench.harness.processes import until
from bench.harness.remote import Remote, remote
from bench.harness.report import Options, Report, main, percentile, progress
from bench.harness.servers import Service, running_service

# A method, a path, a token, and the right status.
Request = tuple[str, str, str, int]


class Probe:
    def __init__(self, port: int, requests: list[Request], per_second: int) -> None:
        self._client = Client(port)
        self._requests = requests
        self._per_second = per_second

    async def start(self) -> None:
        self._latencies_ms: list[float] = []
        self._failures = 0
        self._stopping = False
        self._probing = asyncio.create_task(self._probe())

    async def stop(self) -> tuple[list[float], int]:
        self._stopping = True
        await self._probing
        return self._latencies_ms, self._failures

    async def _probe(self) -> None:
        started = time.monotonic()
        async with asyncio.TaskGroup() as group:
            for number, request in enumerate(itertools.cycle(self._requests)):
                due = started + number / self._per_second
                await asyncio.sleep(due - time.monotonic())
                if self._stopping:
                    break
                group.create_task(self._send(request, due))

    async def _send(self, request: Request, due: float) -> None:
        method, path, token, expected = request
        try:
            status = (await self._client.send(method, path, token)).status
        except OSError:
            status = 0
        self._failures += status != expected
        self._latencies_ms.append((time.monotonic() - due) * 1000)


async def small_queue_requests(service: Service) -> list[Request]:
    queue_id = await service.create_queue(capacity=1)
    admitted, waiting = await service.join(queue_id), await service.join(queue_id)
    return [
        ("POST", f"/queues/{queue_id}/tickets", service.publishable_key, 201),
        ("GET", f"/tickets/{waiting['id']}", waiting["ticketToken"], 200),
        ("GET", f"/access?queueId={queue_id}", admitted["sessionToken"], 200),
    ]


def from_now(seconds: float) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


async def open_sale(service: Service, queue_id: str, capacity: int) -> None:
    await service.api("PATCH", f"/queues/{queue_id}", {"opensAt": from_now(1)})
    await service.sessions_reach(queue_id, capacity)


async def close_sale(service: Service, queue_id: str) -> None:
    last = await service.join(queue_id)
    await service.api("POST", f"/queues/{queue_id}/close", {"reason": "sold_out"})
    await service.history_has(last, "ticket.cancelled")

    async def nobody_waits_in_history() -> bool:
        path = f"/queues/{queue_id}/tickets?status=waiting&limit=1"
        return not (await service.api("GET", path))["data"]

    await until("history to hold every cancellation", nobody_waits_in_history)


async def probed(probe: Remote, report: Report, name: str, moment: Awaitable[None]) -> None:
    progress(f"Probing: {name}")
    await probe.call("start")
    started = time.monotonic()
    await moment
    seconds = time.monotonic() - started
    latencies, failures = await probe.call("stop")
    report.add(f"{name}: lasted", seconds, "s")
    report.add(f"{name}: requests", len(latencies))
    report.add(f"{name}: failed requests", failures, at_most=0)
    report.add(f"{name}: median", percentile(latencies, 50), "ms")
    report.add(f"{name}: 99th percentile", percentile(latencies, 99), "ms", at_most=50)
    report.add(f"{name}: worst", percentile(latencies, 100), "ms", at_most=500)


async def neighbours(options: Options, report: Report) -> None:
    async with running_service() as service:
        queue_id = await service.create_queue(
            capacity=options.capacity, preQueueOpensAt=from_now(-60), opensAt=from_now(7200)
        )
        progress(f"Joining {options.waiting + options.capacity:,} tickets")
        await service.fill(queue_id, options.waiting + options.capacity)
        requests = await small_queue_requests(service)
        with remote(Probe, service.client.port, requests, options.probes_per_second) as probe:
            await probed(probe, report, "at rest", asyncio.sleep(3))
            await probed(probe, report, "opening", open_sale(service, queue_id, options.capacity))
            await probed(probe, report, "closing", close_sale(service, queue_id))


if __name__ == "__main__":
    main(
        neighbours,
        waiting=(1_000_000, 10_000),
        capacity=(20_000, 500),
        probes_per_second=(300, 100),
    )
