"""What each fast path gains: the service with and without it, in interleaved rounds."""

from bench.compare import LOADS
from bench.harness.processes import cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import running_service

CASES = (
    ("fast_http", "access"),
    ("fast_http", "join"),
    ("fast_access", "access"),
    ("fast_join", "join"),
    ("fast_hs256", "join"),
    ("fast_replies", "access"),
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
                    costs[name] = cost.own_seconds / right * 1e6
                    report.add(f"{label}: {name}", costs[name], "µs")
                report.add(f"{label}: gain", costs["without"] / costs["with"], "times")


if __name__ == "__main__":
    main(fast_paths, rounds=(5, 1), seconds=(2, 1), tokens=(10_000, 500))
