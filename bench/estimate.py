"""How far the estimate given at joining is from the wait that followed, in a steady sale.

Each visitor joins, waits on a socket, shops for a random time, releases the slot and joins again.
Shopping times are log-normal, with a long tail. Joins during the warm-up do not count.
"""

import asyncio
import math
import random
import time
from contextlib import closing, suppress

from bench.harness.report import Options, Report, main, percentile, progress
from bench.harness.servers import running_service
from bench.harness.sockets import TicketSocket

SIGMA = 0.6


async def estimate(options: Options, report: Report) -> None:
    chance = random.Random(1)
    mu = math.log(options.shopping_seconds) - SIGMA**2 / 2
    outcomes: list[tuple[int | None, float]] = []

    async def visit() -> None:
        while True:
            ticket, joined_at = await service.join(queue_id), time.monotonic()
            with closing(await TicketSocket.open(service.client.port, ticket)) as socket:
                admitted = await socket.admission()
            if joined_at >= counted_from and ticket["status"] == "waiting":
                outcomes.append((ticket["estimatedWaitSeconds"], time.monotonic() - joined_at))
            await asyncio.sleep(chance.lognormvariate(mu, SIGMA))
            await service.client.call("DELETE", "/access", admitted["sessionToken"])

    async with running_service() as service:
        queue_id = await service.create_queue(capacity=options.capacity, sessionTtlSeconds=1200)
        counted_from = time.monotonic() + options.warm_up_seconds
        seconds = options.warm_up_seconds + options.seconds
        progress(f"Selling for {seconds} s")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as crowd:
                for _ in range(options.capacity + options.waiting):
                    crowd.create_task(visit())

    errors = [(told - waited) / waited * 100 for told, waited in outcomes if told is not None]
    report.add("waits", len(outcomes))
    report.add("waits with no estimate", len(outcomes) - len(errors))
    report.add("median wait", percentile((waited for _, waited in outcomes), 50), "s")
    report.add("median error", percentile(map(abs, errors), 50), "%", at_most=20)
    report.add("90th percentile of the error", percentile(map(abs, errors), 90), "%")
    report.add("bias (above 0: told too long)", percentile(errors, 50), "%")


if __name__ == "__main__":
    main(
        estimate,
        capacity=(200, 30),
        waiting=(800, 120),
        shopping_seconds=(10.0, 1.5),
        warm_up_seconds=(30, 5),
        seconds=(150, 12),
    )
