"""The service beside the Node baseline, plain and tuned, in interleaved rounds.

  access   GET /access, pinned, with many distinct tokens, per CPU-second
  join     anonymous joins per CPU-second, until history has them all
  sockets  memory per authenticated idle socket, on a new server in every round

`--against FOLDER` puts another checkout of the project in the place of the baselines.
Only replies with the right status count. Each ratio compares figures of the same round.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from itertools import cycle

from bench.harness.client import CONNECTIONS, Json, for_each
from bench.harness.processes import KIB, cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Server, running_baseline, running_service
from bench.harness.sockets import TicketSocket, source_addresses
from bench.harness.wrk import hammer

Start = Callable[[], AbstractAsyncContextManager[Server]]
# Runs for so many seconds, and returns the counts of right and wrong replies.
Load = Callable[[int], Awaitable[tuple[int, int]]]

CONTENDERS: dict[str, Start] = {
    "service": running_service,
    "plain baseline": partial(running_baseline, tuned=False),
    "tuned baseline": partial(running_baseline, tuned=True),
}
MIN_RATIOS = {
    ("access", "plain baseline"): 1.5,
    ("access", "tuned baseline"): 1.0,
    ("join", "plain baseline"): 0.6,
    ("access", "checkout"): 0.9,
    ("join", "checkout"): 0.9,
}


def contenders_of(options: Options) -> dict[str, Start]:
    if not options.against:
        return CONTENDERS
    checkout = partial(running_service, checkout=options.against)
    return {"service": running_service, "checkout": checkout}


async def access_load(server: Server, options: Options, connections: int = CONNECTIONS) -> Load:
    queue_id = await server.create_queue(capacity=options.tokens)
    tokens = [ticket["sessionToken"] for ticket in await server.join_many(queue_id, options.tokens)]
    await server.history_caught_up(queue_id)
    path = f"/access?queueId={queue_id}"

    async def load(seconds: int) -> tuple[int, int]:
        target = server.client.port, "GET", path, tokens
        return hammer(*target, expect=200, seconds=seconds, connections=connections)

    return load


async def join_load(server: Server, options: Options) -> Load:
    async def load(seconds: int) -> tuple[int, int]:
        queue_id = await server.create_queue(capacity=0)
        path, keys = f"/queues/{queue_id}/tickets", [server.publishable_key]
        counts = hammer(server.client.port, "POST", path, keys, expect=201, seconds=seconds)
        await server.history_caught_up(queue_id)
        return counts

    return load


LOADS = {"access": access_load, "join": join_load}


def in_turn(contenders: Iterable[str], round_number: int) -> list[str]:
    """Nobody always goes first, or always follows the same other."""
    names = list(contenders)
    first = round_number % len(names)
    return names[first:] + names[:first]


async def compare_requests(route: str, options: Options, report: Report) -> None:
    contenders = contenders_of(options)
    async with AsyncExitStack() as stack:
        servers, loads = {}, {}
        for name, start in contenders.items():
            servers[name] = await stack.enter_async_context(start())
            loads[name] = await LOADS[route](servers[name], options)
            await loads[name](options.seconds)  # Fills caches, and lets Node compile.
        for number in range(options.rounds):
            progress(f"{route}: round {number + 1} of {options.rounds}")
            own, overall = {}, {}
            for name in in_turn(contenders, number):
                with cost_of(servers[name].own, servers[name].stores) as cost:
                    right, wrong = await loads[name](options.seconds)
                if not right:
                    raise BenchError(f"the {name} gave no right reply to {route}")
                own[name] = right / cost.own_seconds
                overall[name] = right / (cost.own_seconds + cost.stores_seconds)
                label = f"{route}, {name}"
                report.add(label, own[name], "per CPU-second")
                report.add(f"{label}: stores' CPU", cost.stores_seconds / right * 1e6, "µs each")
                report.add(f"{label}: rate", right / cost.wall_seconds, "per second")
                report.add(f"{label}: other replies", wrong)
            for name in list(contenders)[1:]:
                label, target = f"{route}, service / {name}", MIN_RATIOS.get((route, name))
                report.add(label, own["service"] / own[name], "times", at_least=target)
                report.add(f"{label}, stores counted", overall["service"] / overall[name], "times")


async def bytes_per_socket(server: Server, options: Options) -> float:
    queue_id = await server.create_queue(capacity=0)
    tickets = await server.join_many(queue_id, options.sockets)
    await server.history_caught_up(queue_id)
    sockets: list[TicketSocket] = []
    sources = cycle(source_addresses())

    async def connect(ticket: Json) -> None:
        sockets.append(await TicketSocket.open(server.client.port, ticket, next(sources)))

    async def memory_with(more: list[Json]) -> float:
        await for_each(more, connect)
        await asyncio.sleep(options.seconds)
        return server.own.pss_bytes()

    # The first sockets also pay for loading code, and reuse memory that the joins freed.
    first = len(tickets) // 5
    try:
        before, after = await memory_with(tickets[:first]), await memory_with(tickets[first:])
        if not all(socket.is_open and socket.position for socket in sockets):
            raise BenchError("a socket closed, or was never told its position")
    finally:
        for socket in sockets:
            socket.close()
    return (after - before) / (len(tickets) - first)


async def compare_sockets(options: Options, report: Report) -> None:
    contenders = contenders_of(options)
    for number in range(options.rounds):
        progress(f"sockets: round {number + 1} of {options.rounds}")
        for name in in_turn(contenders, number):
            async with contenders[name]() as server:
                kib = await bytes_per_socket(server, options) / KIB
            limit = 5 if name == "service" else None
            report.add(f"idle socket, {name}", kib, "KiB", at_most=limit)


async def compare(options: Options, report: Report) -> None:
    for part in options.parts.split(","):
        if part == "sockets":
            await compare_sockets(options, report)
        elif part in LOADS:
            await compare_requests(part, options, report)
        else:
            raise BenchError(f"--parts takes access, join and sockets, not {part!r}")


if __name__ == "__main__":
    main(
        compare,
        parts=("access,join,sockets", "access,join,sockets"),
        against=("", ""),
        rounds=(5, 1),
        seconds=(5, 2),
        tokens=(10_000, 1_000),
        sockets=(18_000, 3_000),
    )
