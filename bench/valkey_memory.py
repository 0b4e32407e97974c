"""Valkey's memory per waiting ticket, once history has taken the events."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable

import valkey

from bench.harness.client import for_each
from bench.harness.report import Options, Report, main
from bench.harness.servers import Service, running_service


async def valkey_bytes(service: Service) -> int:
    """Without the buffers of clients and of the append-only file, which come and go."""
    await asyncio.sleep(1)  # The relay trims its stream after it commits.
    with valkey.Valkey.from_url(str(service.settings.valkey_url)) as connection:
        memory = connection.info("memory")
    assert isinstance(memory, dict)
    buffers = memory["mem_not_counted_for_evict"] + memory["mem_clients_normal"]
    return int(memory["used_memory"] - buffers)


async def join_with_subject(service: Service, queue_id: str) -> None:
    path, body = f"/queues/{queue_id}/tickets", {"subject": str(uuid.uuid4())}
    key = f"Idempotency-Key: {uuid.uuid4()}\r\n"
    await service.client.call("POST", path, service.api_key, body, headers=key)


async def bytes_per_ticket(join: Callable[[Service, str], Awaitable[object]], count: int) -> float:
    async with running_service() as service:
        queue_id = await service.create_queue(capacity=0)
        await service.history_caught_up(queue_id)  # Loads the scripts.
        before = await valkey_bytes(service)
        await for_each(range(count), lambda _: join(service, queue_id))
        await service.history_caught_up(queue_id)
        return (await valkey_bytes(service) - before) / count


async def valkey_memory(options: Options, report: Report) -> None:
    anonymous = await bytes_per_ticket(Service.join, options.waiting)
    report.add("anonymous ticket", anonymous, "B", at_most=260)
    named = await bytes_per_ticket(join_with_subject, options.waiting)
    report.add("with a UUID as subject, and an idempotency key", named, "B")


if __name__ == "__main__":
    main(valkey_memory, waiting=(150_000, 5_000))
