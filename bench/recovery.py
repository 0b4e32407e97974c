"""How long a queue takes to serve again, after Valkey was emptied.

line     under a whole line
idle     under a short line, beside many queues that nobody asks for
"""

import uuid

import valkey

from bench.harness.client import for_each
from bench.harness.processes import Cost, cost_of, until
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Service, running_service

SESSIONS = 1000
GIVE_UP_SECONDS = 300


async def fill_with_subjects(service: Service, queue_id: str, count: int) -> None:
    """The costliest line to restore short of devices: each join also has an idempotency key."""

    async def join(_: int) -> None:
        path, body = f"/queues/{queue_id}/tickets", {"subject": str(uuid.uuid4())}
        key = f"Idempotency-Key: {uuid.uuid4()}\r\n"
        await service.client.call("POST", path, service.api_key, body, headers=key)

    await for_each(range(count), join)


async def cost_of_restoring(service: Service, queue_id: str) -> Cost:
    last = await service.join(queue_id)
    await service.history_has(last)
    before = await service.stats(queue_id)

    poll = ("GET", f"/tickets/{last['id']}", last["ticketToken"])

    async def is_served() -> bool:
        return (await service.client.send(*poll)).status != 503

    with cost_of(service.own, service.stores) as cost:
        with valkey.Valkey.from_url(str(service.settings.valkey_url)) as connection:
            connection.flushall()
        await until("the queue to be restored", is_served, GIVE_UP_SECONDS)

    if (after := await service.stats(queue_id)) != before:
        raise BenchError(f"the queue was {before} and is now {after}")
    if (position := (await service.client.call(*poll))["position"]) != last["position"]:
        raise BenchError(f"the last in line moved from {last['position']} to {position}")
    return cost


async def line(options: Options, report: Report) -> None:
    for name, fill in (("anonymous", Service.fill), ("with subjects and keys", fill_with_subjects)):
        progress(f"Filling a line, {name}")
        async with running_service() as service:
            queue_id = await service.create_queue(capacity=SESSIONS)
            await fill(service, queue_id, SESSIONS + options.waiting)
            for _ in range(options.rounds):
                cost = await cost_of_restoring(service, queue_id)
                report.add(f"restored, {name}", cost.wall_seconds, "s", at_most=10)
                report.add(f"CPU, {name}", cost.own_seconds + cost.stores_seconds, "s")


async def idle(options: Options, report: Report) -> None:
    async with running_service() as service:
        queue_id = await service.create_queue(capacity=10)
        await service.fill(queue_id, 100)
        await for_each(range(options.queues), lambda _: service.create_queue(capacity=1), at_once=8)
        seconds = (await cost_of_restoring(service, queue_id)).wall_seconds
        report.add(f"restored, beside {options.queues:,} idle queues", seconds, "s", at_most=5)


async def recovery(options: Options, report: Report) -> None:
    for part in options.parts.split(","):
        if part not in ("line", "idle"):
            raise BenchError(f"--parts takes line and idle, not {part!r}")
        await (line if part == "line" else idle)(options, report)


if __name__ == "__main__":
    main(
        recovery,
        parts=("line,idle",) * 2,
        waiting=(100_000, 2_000),
        queues=(2_000, 100),
        rounds=(3, 1),
    )
