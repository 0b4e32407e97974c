"""Sends per second for each channel, and how soon an admission gets past a backlog.

A line is closed as sold out while no dispatcher runs, which leaves one notice pending for each
visitor. Then one dispatcher starts. Visitors are admitted to another queue of the same tenant, and
each is timed from before its join until a loopback provider has the push or the webhook.

Two more cases follow. `neighbour`: one tenant has 50 webhooks that refuse connections or hang, or a
push provider that hangs, and admits 10,000 visitors at once. Another tenant's admissions are timed
from then on, for `--watch` seconds.
`burst`: 200 visitors are admitted at once, with no connection to APNs open yet.
APNs answers after 20 ms, and allows one stream at first and after each rejection.

The stand-in for FCM speaks HTTP/1.1 over many connections, where Google takes HTTP/2 over one.
Only the stand-in for APNs uses TLS.
"""

import asyncio
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from bench.harness.client import Json, for_each
from bench.harness.processes import MIB, Processes, cost_of, started, until
from bench.harness.remote import Remote, remote
from bench.harness.report import BenchError, Options, Report, main, percentile, progress
from bench.harness.servers import COMMAND, Service, running_service
from support import providers, receiver
from waiting_room.dispatchers.endpoints import MAX_ENDPOINTS
from waiting_room.settings import PREFIX
from waiting_room.stores.embedded.server import clean_environment, free_port

ALLOWED = "127.0.0.1"
ROLES = "api,gateway,maintenance"
CHANNELS = "webhook,fcm,apns"
CASES = "backlog,neighbour,burst"
ADMISSIONS_PER_SECOND = 50
TARGET_BACKLOG = 100_000
BURST = 200
BURST_ROUNDS = 5
APNS_ANSWER_SECONDS = 0.02
HANGING_TOKEN = "dead"


class Provider:
    """The loopback server of one channel. It keeps counts and times, not messages."""

    def __init__(self, channel: str) -> None:
        servers = {"fcm": providers.Fcm, "apns": providers.Apns, "webhook": receiver.Receiver}
        self._channel = channel
        self._server: Any = servers[channel]()
        self._notices = 0
        self._repeats = 0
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

    async def hang(self, count: int) -> None:
        if self._channel == "webhook":
            self._server.usual = receiver.HANG
        else:
            self._server.answer(HANGING_TOKEN, *[receiver.HANG] * count)

    async def act_as_apple(self, rejected_tokens: list[str]) -> None:
        self._server.answer_seconds = APNS_ANSWER_SECONDS
        for token in rejected_tokens:
            self._server.answer(token, providers.apns_error(400, "BadDeviceToken"))

    async def repeats(self) -> int:
        self._count()
        return self._repeats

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
                if message.token == HANGING_TOKEN:
                    continue
                is_admission = message.data["type"] == "admitted"
                data = message.data
            elif is_admission := b'"ticket.admitted"' in message.body:
                data = message.json["data"]
            if is_admission:
                self._repeats += data["ticketId"] in self._admitted_at
                self._admitted_at.setdefault(data["ticketId"], message.at)
            else:
                self._notices += 1
        self._server.received.clear()


def visitor(channel: str, number: int) -> Json | None:
    device = {"platform": channel, "token": f"{number:064x}", "locale": "de"}
    return None if channel == "webhook" else {"device": device}


def environment_of(service: Service, overrides: Json) -> dict[str, str]:
    stores = service.settings
    assert stores.secret
    values = overrides | {
        "valkey_url": stores.valkey_url,
        "database_url": stores.database_url,
        "secret": stores.secret.get_secret_value(),
        "port": free_port(),
        "allow_private_targets": ALLOWED,
    }
    return clean_environment() | {PREFIX + k.upper(): str(v) for k, v in values.items()}


@contextmanager
def dispatcher(service: Service, overrides: Json) -> Iterator[Processes]:
    environment = environment_of(service, overrides)
    with started([COMMAND, "serve", "--role", "dispatchers"], environment, service.log) as process:
        yield Processes(process.pid)


async def subscribe(service: Service, channel: str, saved: Json) -> None:
    method, path = ("POST", "/webhooks") if channel == "webhook" else ("PUT", f"/push/{channel}")
    await service.api(method, path, saved)


async def until_dispatching(service: Service) -> None:
    """A webhook on a closed port shows it, and opens no connection to a provider."""
    tenant = another_tenant(service, "canary")
    nowhere = {"url": f"http://{ALLOWED}:{free_port()}", "events": ["ticket.joined"]}
    await subscribe(tenant, "webhook", nowhere)
    await tenant.join(await tenant.create_queue(capacity=0))

    async def was_tried() -> bool:
        return any(each["attempts"] for each in (await tenant.api("GET", "/deliveries"))["data"])

    await until("a dispatcher", was_tried, 120)


def another_tenant(service: Service, name: str) -> Service:
    command, environment = [COMMAND, "tenant:create", name, "--json"], environment_of(service, {})
    made = json.loads(subprocess.check_output(command, env=environment, timeout=120))
    return replace(service, api_key=made["apiKey"], publishable_key=made["publishableKey"])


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
    service: Service,
    provider: Remote,
    channel: str,
    count: int,
    per_second: float = ADMISSIONS_PER_SECOND,
) -> list[float]:
    """At a steady pace, which does not slow down when the service does."""
    queue_id = await service.create_queue(capacity=count)
    asked_at: dict[str, float] = {}

    async def admit(number: int) -> None:
        await asyncio.sleep(number / per_second)
        before = time.time()
        asked_at[(await service.join(queue_id, visitor(channel, number)))["id"]] = before

    async def all_arrived() -> bool:
        return len(await provider.call("admitted_at")) == count

    await asyncio.gather(*map(admit, range(count)))
    await until("every admission at the provider", all_arrived, 120)
    return [at - asked_at[ticket] for ticket, at in (await provider.call("admitted_at")).items()]


async def measure(channel: str, provider: Remote, options: Options, report: Report) -> None:
    saved, overrides = await provider.call("open")
    async with running_service(role=ROLES, allow_private_targets=ALLOWED) as service:
        await subscribe(service, channel, saved)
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


async def measure_neighbour(
    channel: str, fault: str, provider: Remote, options: Options, report: Report
) -> None:
    saved, overrides = await provider.call("open")
    async with running_service(role=ROLES, allow_private_targets=ALLOWED) as service:
        noisy = another_tenant(service, "noisy")
        await subscribe(service, channel, saved)
        with remote(Provider, "webhook") as dead, dispatcher(service, overrides):
            endpoint, _ = await dead.call("open")
            await (dead if channel == "webhook" else provider).call("hang", 10 * options.crowd)
            if fault == "refuses":
                endpoint["url"] = f"http://{ALLOWED}:{free_port()}"
            for _ in range(MAX_ENDPOINTS if channel == "webhook" else 1):
                await subscribe(noisy, channel, endpoint if channel == "webhook" else saved)
            progress(f"{channel}: a neighbour that {fault} admits {options.crowd:,} visitors")
            queue_id = await noisy.create_queue(capacity=0)
            device = {"device": {"platform": channel, "token": HANGING_TOKEN}}
            body = None if channel == "webhook" else device
            await for_each(range(options.crowd), lambda _: noisy.join(queue_id, body))
            await noisy.history_caught_up(queue_id)
            await until_dispatching(service)
            await noisy.api("PATCH", f"/queues/{queue_id}", {"capacity": options.crowd})
            delays = await time_admissions(service, provider, channel, options.watch * 5, 5)
            await dead.call("close")
            await provider.call("close")
    name = f"{channel}: beside a tenant whose destination {fault}"
    report.add(f"{name}, p50", percentile(delays, 50) * 1000, "ms")
    report.add(f"{name}, slowest", max(delays) * 1000, "ms", at_most=2000)


async def time_burst(service: Service, provider: Remote, rejected: int) -> list[float]:
    tokens = [f"{number:064x}" for number in range(BURST)]
    await provider.call("act_as_apple", tokens[:: BURST // rejected] if rejected else [])
    queue_id = await service.create_queue(capacity=0)
    await for_each(range(BURST), lambda n: service.join(queue_id, visitor("apns", n)))
    began = time.time()

    async def delays() -> list[float]:
        return [at - began for at in (await provider.call("admitted_at")).values() if at > began]

    async def all_arrived() -> bool:
        return len(await delays()) == BURST

    await service.api("PATCH", f"/queues/{queue_id}", {"capacity": BURST})
    await until("every admission at APNs", all_arrived, 120)
    return await delays()


async def measure_bursts(provider: Remote, report: Report) -> None:
    saved, overrides = await provider.call("open")
    async with running_service(role=ROLES, allow_private_targets=ALLOWED) as service:
        with dispatcher(service, overrides):
            await until_dispatching(service)
            for rejected in (0, 20) * BURST_ROUNDS:
                await subscribe(service, "apns", saved)  # new credentials get a new connection
                delays = await time_burst(service, provider, rejected)
                name = f"apns: {BURST} admissions, {rejected} rejected"
                report.add(f"{name}, first", min(delays) * 1000, "ms")
                report.add(f"{name}, last", max(delays) * 1000, "ms", at_most=3000)
    report.add("apns: admissions sent twice", await provider.call("repeats"), at_most=0)
    await provider.call("close")


async def deliveries(options: Options, report: Report) -> None:
    channels, cases = options.channels.split(","), options.cases.split(",")
    for given, known in ((channels, CHANNELS), (cases, CASES)):
        if unknown := set(given) - set(known.split(",")):
            raise BenchError(f"{min(unknown)!r} is not one of {known}")
    for channel in channels:
        if "backlog" in cases:
            with remote(Provider, channel) as provider:
                await measure(channel, provider, options, report)
                await provider.call("close")
        if "neighbour" in cases:
            for fault in ("refuses", "hangs") if channel == "webhook" else ("hangs",):
                with remote(Provider, channel) as provider:
                    await measure_neighbour(channel, fault, provider, options, report)
        if "burst" in cases and channel == "apns":
            with remote(Provider, channel) as provider:
                await measure_bursts(provider, report)


if __name__ == "__main__":
    main(
        deliveries,
        channels=(CHANNELS, CHANNELS),
        cases=(CASES, CASES),
        backlog=(150_000, 15_000),
        admissions=(500, 50),
        seconds=(10, 1),
        crowd=(10_000, 500),
        watch=(30, 2),
    )
