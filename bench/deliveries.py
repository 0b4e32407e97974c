"""Sends per second for each channel, and how soon an admission gets past a backlog.

A line is closed as sold out while no dispatcher runs, which leaves one notice pending for each
visitor. Then one dispatcher starts. Visitors are admitted to another queue of the same tenant, and
each is timed from before its join until a loopback provider has the push or the webhook.

The stand-in for FCM speaks HTTP/1.1 over many connections, where Google takes HTTP/2 over one.
Only the stand-in for APNs uses TLS.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench.harness.client import Json, for_each
from bench.harness.processes import MIB, Processes, cost_of, started, until
from bench.harness.remote import Remote, remote
from bench.harness.report import BenchError, Options, Report, main, percentile, progress
from bench.harness.servers import COMMAND, Service, running_service
from tests.support import providers, receiver
from waiting_room.embedded.server import clean_environment, free_port
from waiting_room.settings import PREFIX

ALLOWED = "127.0.0.1"
ADMISSIONS_PER_SECOND = 50
TARGET_BACKLOG = 100_000


class Provider:
    """The loopback server of one channel. It keeps counts and times, not messages."""

    def __init__(self, channel: str) -> None:
        servers = {"fcm": providers.Fcm, "apns": providers.Apns, "webhook": receiver.Receiver}
        self._channel = channel
        self._server: Any = servers[channel]()
        self._notices = 0
        self._admitted_at: dict[str, float] = {}

    async def open(self) -> tuple[Json, Json]:
        """What the tenant saves, and the dispatcher's settings. Both providers are overridden."""
        server = await self._server.__aenter__()
        self._counting = asyncio.create_task(self._keep_counting())
        nowhere = f"https://127.0.0.1:{free_port()}"
        settings = dict.fromkeys(("fcm_url", "fcm_token_url", "apns_url"), nowhere)
        if self._channel == "webhook":
            return {"url": server.url, "events": ["ticket.admitted", "ticket.cancelled"]}, settings
        saved = providers.fcm_credentials if self._channel == "fcm" else providers.apns_credentials
        return saved(), settings | server.settings

    async def close(self) -> None:
        await self._server.__aexit__()

    async def notices(self) -> tuple[int, float]:
        self._count()
        return self._notices, time.monotonic()

    async def admitted_at(self) -> dict[str, float]:
        self._count()
        return self._admitted_at

    async def _keep_counting(self) -> None:
        while True:
            await asyncio.sleep(0.02)
            self._count()

    def _count(self) -> None:
        for message in self._server.received:
            if self._channel != "webhook":
                is_admission = message.data["type"] == "admitted"
                data = message.data
            elif is_admission := b'"ticket.admitted"' in message.body:
                data = message.json["data"]
            if is_admission:
                self._admitted_at.setdefault(data["ticketId"], message.at)
            else:
                self._notices += 1
        self._server.received.clear()


def visitor(channel: str, number: int) -> Json | None:
    device = {"platform": channel, "token": f"{number:064x}", "locale": "de"}
    return None if channel == "webhook" else {"device": device}


@contextmanager
def dispatcher(service: Service, overrides: Json) -> Iterator[Processes]:
    stores = service.settings
    assert stores.secret
    values = overrides | {
        "valkey_url": stores.valkey_url,
        "database_url": stores.database_url,
        "secret": stores.secret.get_secret_value(),
        "port": free_port(),
        "allow_private_targets": ALLOWED,
    }
    environment = clean_environment() | {PREFIX + k.upper(): str(v) for k, v in values.items()}
    with started([COMMAND, "serve", "--role", "dispatchers"], environment, service.log) as process:
        yield Processes(process.pid)


async def sell_out(service: Service, channel: str, count: int) -> None:
    queue_id = await service.create_queue(capacity=0)
    await for_each(range(count - 1), lambda n: service.join(queue_id, visitor(channel, n)))
    last = await service.join(queue_id, visitor(channel, count))
    await service.api("POST", f"/queues/{queue_id}/close", {"reason": "sold_out"})

    async def is_empty() -> bool:
        return not (await service.stats(queue_id))["waiting"]

    await until("an empty line", is_empty)
    await service.history_has(last, "ticket.cancelled")


async def time_admissions(
    service: Service, provider: Remote, channel: str, count: int
) -> list[float]:
    """At a steady pace, which does not slow down when the service does."""
    queue_id = await service.create_queue(capacity=count)
    asked_at: dict[str, float] = {}

    async def admit(number: int) -> None:
        await asyncio.sleep(number / ADMISSIONS_PER_SECOND)
        before = time.time()
        asked_at[(await service.join(queue_id, visitor(channel, number)))["id"]] = before

    async def all_arrived() -> bool:
        return len(await provider.call("admitted_at")) == count

    await asyncio.gather(*map(admit, range(count)))
    await until("every admission at the provider", all_arrived, 120)
    return [at - asked_at[ticket] for ticket, at in (await provider.call("admitted_at")).items()]


async def measure(channel: str, provider: Remote, options: Options, report: Report) -> None:
    saved, overrides = await provider.call("open")
    roles = "api,gateway,maintenance"
    async with running_service(role=roles, allow_private_targets=ALLOWED) as service:
        method, path = (
            ("POST", "/webhooks") if channel == "webhook" else ("PUT", f"/push/{channel}")
        )
        await service.api(method, path, saved)
        progress(f"{channel}: selling out to {options.backlog:,} visitors")
        await sell_out(service, channel, options.backlog)

        async def has_begun() -> bool:
            return bool((await provider.call("notices"))[0])

        with dispatcher(service, overrides) as own:
            await until("the first notice", has_begun, 120)
            delays = await time_admissions(service, provider, channel, options.admissions)
            before, began = await provider.call("notices")
            with cost_of(own, service.stores) as cost:
                await asyncio.sleep(options.seconds)
            after, ended = await provider.call("notices")
            memory_bytes = own.pss_bytes()
        if after >= options.backlog:
            raise BenchError(f"{channel}: the backlog ran out. Raise --backlog")
        if failed := (await service.api("GET", "/deliveries?status=failed"))["data"]:
            raise BenchError(f"{channel}: {failed[0]['lastError']}")

    def add(name: str, value: float, unit: str, **target: float) -> None:
        report.add(f"{channel}: {name}", value, unit, **target)

    add("sends", (after - before) / (ended - began), "per second")
    add("dispatcher's CPU", cost.own_seconds / (after - before) * 1e6, "µs each")
    add("stores' CPU", cost.stores_seconds / (after - before) * 1e6, "µs each")
    add("memory of `serve --role dispatchers`", memory_bytes / MIB, "MiB")
    add("admission to provider, p50", percentile(delays, 50) * 1000, "ms")
    add("admission to provider, p99", percentile(delays, 99) * 1000, "ms", at_most=1000)
    add("backlog at the last admission", options.backlog - before, "", at_least=TARGET_BACKLOG)


async def deliveries(options: Options, report: Report) -> None:
    for channel in options.channels.split(","):
        if channel not in ("webhook", "fcm", "apns"):
            raise BenchError(f"{channel!r} is not webhook, fcm or apns")
        with remote(Provider, channel) as provider:
            await measure(channel, provider, options, report)
            await provider.call("close")


if __name__ == "__main__":
    main(
        deliveries,
        channels=("webhook,fcm,apns", "webhook,fcm,apns"),
        backlog=(150_000, 15_000),
        admissions=(500, 50),
        seconds=(10, 1),
    )
