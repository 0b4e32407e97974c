"""A whole crowd on live sockets through a sale, and then a killed worker.

Everyone joins and opens a socket. An admitted visitor shops for ten seconds at a site, which checks
/access and then releases the slot. A newcomer takes their place. After the sale's measured part, it
goes on while one worker is killed; dropped visitors reconnect after a random delay.
"""

import asyncio
import os
import signal
import statistics
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from bench.big_run.crowd import SESSION_SECONDS, Crowd
from bench.big_run.freshness import FRONT_PLACES, delays
from bench.big_run.generator import Observations, Plan
from bench.big_run.site import Site
from bench.harness.processes import MIB, Processes, cost_of, until
from bench.harness.remote import Remote, remote
from bench.harness.report import Options, Report, main, percentile, progress
from bench.harness.servers import Service, running_service
from bench.harness.sockets import ADDRESSES_PER_CLIENT, source_addresses

SHOPPING_SECONDS = 10
TRACED_SOCKETS = 3000
MEMORY_SAMPLES = 30


def kernel_bytes() -> int:
    """Slabs and TCP buffers of the whole machine, so both ends of every socket."""
    tcp = next(s for s in Path("/proc/net/sockstat").read_text().splitlines() if s[:4] == "TCP:")
    return psutil.virtual_memory().slab + int(tcp.split()[-1]) * os.sysconf("SC_PAGE_SIZE")


class Run:
    def __init__(
        self,
        service: Service,
        plan: Plan,
        crowds: list[Remote],
        site: Remote,
        options: Options,
        report: Report,
    ) -> None:
        self.service = service
        self.plan = plan
        self.crowds = crowds
        self.site = site
        self.options = options
        self.report = report

    async def each(self, method: str, *arguments: object) -> list[Any]:
        return await asyncio.gather(*(crowd.call(method, *arguments) for crowd in self.crowds))

    async def gather(self) -> None:
        progress(f"Joining {self.options.sockets:,} tickets")
        await self.each("join", -(-self.options.sockets // len(self.crowds)))
        await self.service.history_caught_up(self.plan.queue_id)
        progress("Opening their sockets")
        kernel_before, started = kernel_bytes(), time.time()
        await self.each("connect", await self.site.call("open"))
        self.report.add("opening every socket took", time.time() - started, "s")
        self.report.add("memory: kernel, both ends", (kernel_bytes() - kernel_before) / MIB, "MiB")

    async def sell(self) -> None:
        service, report = self.service, self.report
        progress(f"Selling for {self.options.seconds} s")
        generators = Processes(self.site.pid, *(crowd.pid for crowd in self.crowds))
        generators_before, memory = generators.cpu_seconds(), []
        with cost_of(service.own, service.stores) as cost:
            self.began_at = time.time()
            await service.api("POST", f"/queues/{self.plan.queue_id}/resume")
            for sample in range(1, MEMORY_SAMPLES + 1):
                due = self.began_at + self.options.seconds * sample / MEMORY_SAMPLES
                await asyncio.sleep(due - time.time())
                memory.append(service.own.pss_bytes() / MIB)
        for name, seconds in (
            ("service", cost.own_seconds),
            ("stores", cost.stores_seconds),
            ("load generators", generators.cpu_seconds() - generators_before),
        ):
            share = seconds / cost.wall_seconds / (os.cpu_count() or 1)
            report.add(f"CPU: {name}", share * 100, "% of the machine")
        fifth = MEMORY_SAMPLES // 5
        first, last = statistics.median(memory[:fifth]), statistics.median(memory[-fifth:])
        report.add("memory: stores", service.stores.pss_bytes() / MIB, "MiB")
        report.add("memory: service, highest", max(memory), "MiB", at_most=2048)
        report.add("memory: service, first fifth of the sale", first, "MiB")
        report.add("memory: service, last fifth of the sale", last, "MiB")
        report.add("memory: change between them", abs(last / first - 1) * 100, "%", at_most=10)

    async def kill(self, worker: psutil.Process) -> None:
        progress(f"Killing worker {worker.pid}")
        self.killed_at = time.time()
        worker.kill()

        async def anyone_is_out() -> bool:
            return any(await self.each("disconnected"))

        async def all_are_back() -> bool:
            return not await anyone_is_out()

        await until("the worker's sockets to drop", anyone_is_out, 30)
        await until("the worker's crowd to come back", all_are_back, 300)

    def report_latencies(self, seen: list[Observations]) -> None:
        seconds = self.killed_at - self.began_at
        for name, timings, max_ms in (
            ("admission to socket", [t for s in seen for t in s.admissions], 1000),
            ("/access", [t for s in seen for t in s.accesses], 100),
        ):
            ms = [took * 1000 for began, took in timings if began < self.killed_at]
            self.report.add(f"{name}: rate", len(ms) / seconds, "per second")
            self.report.add(f"{name}: median", percentile(ms, 50), "ms")
            self.report.add(f"{name}: 99th percentile", percentile(ms, 99), "ms", at_most=max_ms)
            self.report.add(f"{name}: worst", percentile(ms, 100), "ms")

    async def report_freshness(self, seen: list[Observations]) -> None:
        numbers: dict[str, int] = {}
        admitted_at = []
        await self.service.history_caught_up(self.plan.queue_id)
        async for event in self.service.events(self.plan.queue_id):
            if event["type"] == "ticket.joined":
                numbers[event["data"]["ticketId"]] = len(numbers) + 1
            elif event["type"] == "ticket.admitted":
                admitted_at.append(datetime.fromisoformat(event["timestamp"]).timestamp())
        for name, places, max_seconds in (
            ("front", FRONT_PLACES, 2),
            ("anywhere", len(numbers), 15),
        ):
            ages = [
                delay
                for observations in seen
                for ticket_id, trace in observations.traces.items()
                for delay in delays(trace, numbers[ticket_id], admitted_at, self.killed_at, places)
            ]
            label = f"stale position, {name}"
            self.report.add(f"{label}: 99th percentile", percentile(ages, 99), "s")
            self.report.add(f"{label}: worst", percentile(ages, 100), "s", at_most=max_seconds)

    async def report_failures(self, seen: list[Observations]) -> None:
        report, killed_at = self.report, self.killed_at
        outages = [outage for observations in seen for outage in observations.outages]
        back = [began + took - killed_at for began, took in outages if began >= killed_at]
        failed = sum(at < killed_at for s in seen for at in s.failed_requests)
        totals = (await self.service.stats(self.plan.queue_id))["totals"]
        lost = max(sum(s.lost_places for s in seen), totals["expired"] + totals["cancelled"])
        report.add("before the kill: sockets dropped", len(outages) - len(back), at_most=0)
        report.add("before the kill: requests with no reply", failed, at_most=0)
        report.add("kill: sockets dropped", len(back))
        report.add("kill: all back after", percentile(back, 100), "s", at_most=60)
        report.add("places lost", lost, at_most=0)

    async def report_stalls(self) -> None:
        """Each process logs its longest stall as it stops."""
        supervisor = psutil.Process(self.service.own.pids[0])
        supervisor.send_signal(signal.SIGINT)

        async def has_stopped() -> bool:
            return not supervisor.children()

        await until("the service to stop", has_stopped, 60)
        stopped = self.service.logged("process_stopped")
        longest = max(line["longest_stall_ms"] for line in stopped if line["job"] == "web")
        self.report.add("longest stall of a worker's loop, in the whole run", longest, "ms")


async def big_run(options: Options, report: Report) -> None:
    capacity = options.admissions_per_second * SHOPPING_SECONDS
    async with running_service(workers=options.workers) as service:
        queue_id = await service.create_queue(capacity=capacity, sessionTtlSeconds=SESSION_SECONDS)
        await service.api("POST", f"/queues/{queue_id}/pause")
        plan = Plan(
            service.client.port,
            queue_id,
            service.publishable_key,
            capacity,
            SHOPPING_SECONDS,
            access_every_seconds=capacity / options.accesses_per_second,
            reconnect_seconds=options.reconnect_seconds,
            traced_share=TRACED_SOCKETS / options.sockets,
        )
        with ExitStack() as stack:
            sources = source_addresses(options.clients * ADDRESSES_PER_CLIENT)
            crowds = [
                stack.enter_context(remote(Crowd, plan, sources[number :: options.clients]))
                for number in range(options.clients)
            ]
            site = stack.enter_context(remote(Site, plan))
            run = Run(service, plan, crowds, site, options, report)
            worker = service.own.listening_on(plan.port)[-1]
            await run.gather()
            await run.sell()
            await run.kill(worker)
            seen = [*await run.each("finish"), await site.call("finish")]
        run.report_latencies(seen)
        await run.report_freshness(seen)
        await run.report_failures(seen)
        await run.report_stalls()


if __name__ == "__main__":
    main(
        big_run,
        sockets=(150_000, 2_000),
        seconds=(300, 15),
        workers=(9, 2),
        clients=(8, 2),
        admissions_per_second=(100, 20),
        accesses_per_second=(1000, 100),
        reconnect_seconds=(30.0, 3.0),
    )
