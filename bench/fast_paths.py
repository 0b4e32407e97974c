"""What each fast path saves: the service with and without it, in interleaved rounds.

  access       GET /access on 64 connections, so that checks share script calls
  lone-access  the same on one connection, as thin traffic has it
  join         anonymous joins, until history has them all
  moves        a position for each socket of a line that moves

The CPU is that of the service and its stores together, for each request or message.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle

from bench.compare import Load, access_load, in_turn, join_load
from bench.harness.client import Json, for_each
from bench.harness.processes import cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Server, running_service
from bench.harness.sockets import TicketSocket, Trace, source_addresses

LEAVERS = 500


async def socket_load(server: Server, options: Options) -> Load:
    queue_id = await server.create_queue(capacity=0)
    path, sources = f"/queues/{queue_id}", cycle(source_addresses())
    leavers = await server.join_many(queue_id, LEAVERS)
    told: Trace = []

    async def connect(ticket: Json) -> None:
        await TicketSocket.open(server.client.port, ticket, next(sources), told)

    await for_each(leavers + await server.join_many(queue_id, options.sockets), connect)
    await server.history_caught_up(queue_id)

    async def load(seconds: int) -> tuple[int, int]:
        # Every socket is then read each second, so that idle time is a small part of the cost.
        await server.api("PATCH", path, {"abandonAfterSeconds": 4})
        told.clear()
        for _ in range(seconds * 2):
            await server.api("DELETE", f"/tickets/{leavers.pop()['id']}")
            await asyncio.sleep(0.5)
        await server.api("PATCH", path, {"abandonAfterSeconds": 7200})
        return len(told), 0

    return load


LOADS: dict[str, tuple[Callable[[Server, Options], Awaitable[Load]], list[str]]] = {
    "access": (access_load, ["fast_http", "fast_access"]),
    "lone-access": (partial(access_load, connections=1), ["fast_access.lua"]),
    "join": (join_load, ["fast_http", "fast_join", "fast_hs256"]),
    "moves": (socket_load, ["short_frames"]),
}
"""Each load, and the fast paths that serve it."""


async def measure(name: str, options: Options, report: Report) -> None:
    prepare, paths = LOADS[name]
    async with AsyncExitStack() as stack:
        servers, loads = {}, {}
        for path in ["", *paths]:
            servers[path] = await stack.enter_async_context(running_service(without=path))
            loads[path] = await prepare(servers[path], options)
            await loads[path](options.seconds)
        for number in range(options.rounds):
            progress(f"{name}: round {number + 1} of {options.rounds}")
            costs = {}
            for path in in_turn(servers, number):
                with cost_of(servers[path].own, servers[path].stores) as cost:
                    right, wrong = await loads[path](options.seconds)
                if wrong or not right:
                    raise BenchError(f"{name} without {path!r}: {right} right, {wrong} wrong")
                costs[path] = (cost.own_seconds + cost.stores_seconds) / right * 1e6
            report.add(name, costs[""], "µs")
            for path in paths:
                saved = (1 - costs[""] / costs[path]) * 100
                report.add(f"{name}: {path} saves", saved, "%", at_least=10)


async def fast_paths(options: Options, report: Report) -> None:
    for name in options.parts.split(","):
        if name not in LOADS:
            raise BenchError(f"--parts takes {', '.join(LOADS)}, not {name!r}")
        await measure(name, options, report)


if __name__ == "__main__":
    main(
        fast_paths,
        parts=(",".join(LOADS),) * 2,
        rounds=(5, 1),
        seconds=(2, 1),
        tokens=(10_000, 500),
        sockets=(8_000, 500),
    )
