"""Admissions per second: the capacity is raised over a whole line, until history has them all."""

from bench.harness.processes import cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import running_service


async def admissions(options: Options, report: Report) -> None:
    count = options.waiting
    for number in range(options.rounds):
        progress(f"Round {number + 1} of {options.rounds}")
        async with running_service() as service:
            queue_id = await service.create_queue(capacity=0)
            await service.fill(queue_id, count)
            with cost_of(service.own, service.stores) as cost:
                await service.admit(queue_id, count)
            written = sum([e["type"] == "ticket.admitted" async for e in service.events(queue_id)])
            if written != count:
                raise BenchError(f"history has {written} admissions of {count}")
        report.add("admissions", count / cost.wall_seconds, "per second", at_least=8000)
        report.add("service's CPU", cost.own_seconds / count * 1e6, "µs each")
        report.add("stores' CPU", cost.stores_seconds / count * 1e6, "µs each")


if __name__ == "__main__":
    main(admissions, waiting=(150_000, 5_000), rounds=(3, 1))
