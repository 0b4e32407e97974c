"""What each fast path gains: the service with and without it, in interleaved rounds.

The CPU is the service's own or, for a script, that of the stores.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from bench.compare import Load, access_load, join_load
from bench.harness.processes import cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Server, running_service

LOADS: dict[str, Callable[[Server, Options], Awaitable[Load]]] = {
    "access": access_load,
    "join": join_load,
    "lone access": partial(access_load, connections=1),
}
CASES = (
    ("fast_http", "access"),
    ("fast_http", "join"),
    ("fast_access", "access"),
    ("fast_join", "join"),
    ("fast_hs256", "join"),
    ("fast_replies", "access"),
    ("fast_access.lua", "lone access"),
)


async def fast_paths(options: Options, report: Report) -> None:
    for path, route in CASES:
        progress(label := f"{route}, {path}")
        async with running_service() as whole, running_service(without=path) as lacking:
            servers = {"with": whole, "without": lacking}
            loads = {name: await LOADS[route](server, options) for name, server in servers.items()}
            for load in loads.values():
                await load(options.seconds)
            for _ in range(options.rounds):
                costs = {}
                for name, server in servers.items():
                    with cost_of(server.own, server.stores) as cost:
                        right, wrong = await loads[name](options.seconds)
                    if wrong or not right:
                        raise BenchError(f"{wrong} wrong replies to {route} {name} {path}")
                    seconds = cost.stores_seconds if path.endswith(".lua") else cost.own_seconds
                    costs[name] = seconds / right * 1e6
                    report.add(f"{label}: {name}", costs[name], "µs")
                report.add(f"{label}: gain", costs["without"] / costs["with"], "times")


if __name__ == "__main__":
    main(fast_paths, rounds=(5, 1), seconds=(2, 1), tokens=(10_000, 500))
