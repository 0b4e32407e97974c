"""What a proof of work costs the server: the check alone, and a whole join that carries one."""

import os
import time

import altcha

from bench.harness.client import Json, for_each
from bench.harness.processes import cost_of
from bench.harness.report import Options, Report, main
from bench.harness.servers import Service, running_service
from waiting_room.entry.challenge import Challenges

# The server's work is the same at any difficulty.
DIFFICULTY = 2


def solve(challenge: Json) -> str:
    parsed = altcha.Challenge.from_dict(challenge)
    solution = altcha.solve_challenge(parsed)
    assert solution
    return altcha.Payload(parsed, solution).to_base64()


def measure_check(count: int, report: Report) -> None:
    challenges = Challenges([os.urandom(32)])
    payloads = [solve(challenges.issue("queue", DIFFICULTY)) for _ in range(count)]
    started = time.process_time()
    for payload in payloads:
        challenges.verify("queue", payload)
    each = (time.process_time() - started) / count
    report.add("checking a solution", each * 1e6, "µs", at_most=300)


async def measure_joins(service: Service, count: int, report: Report) -> None:
    plain = await service.create_queue(capacity=0)
    guarded = await service.create_queue(capacity=0, challengeDifficulty=DIFFICULTY)
    challenges: list[Json] = []

    async def fetch(_: int) -> None:
        challenges.append(await service.client.call("GET", f"/queues/{guarded}/challenge"))

    with cost_of(service.own, service.stores) as issuing:
        await for_each(range(count), fetch)
    last, *bodies = [{"challenge": solve(challenge)} for challenge in challenges]
    with cost_of(service.own, service.stores) as with_solution:
        await for_each(bodies, lambda body: service.join(guarded, body))
        await service.history_has(await service.join(guarded, last))
    with cost_of(service.own, service.stores) as without:
        await service.fill(plain, count)
    report.add("GET /challenge", issuing.own_seconds / count * 1e6, "µs")
    report.add("join with a solution", with_solution.own_seconds / count * 1e6, "µs")
    report.add("join without one", without.own_seconds / count * 1e6, "µs")


async def challenge(options: Options, report: Report) -> None:
    async with running_service() as service:
        for _ in range(options.rounds):
            measure_check(options.solutions, report)
            await measure_joins(service, options.solutions, report)


if __name__ == "__main__":
    main(challenge, solutions=(10_000, 1_000), rounds=(5, 1))
