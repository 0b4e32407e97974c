"""The servers under test, each on new stores in a temporary folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from bench.harness.client import HOST, Client, Json, for_each
from bench.harness.processes import Processes, started, until
from bench.harness.report import BenchError, progress
from waiting_room.settings import PREFIX, Settings
from waiting_room.stores.embedded.server import clean_environment, free_port
from waiting_room.stores.embedded.stores import open_stores
from waiting_room.stores.valkey import ValkeyClient

BASELINE = Path(__file__).parent.parent / "baseline"
COMMAND = str(Path(sys.executable).with_name("waiting-room"))


@dataclass
class Server:
    """What the service and the Node baseline have in common."""

    client: Client
    own: Processes
    stores: Processes
    api_key: str = "unchecked"
    publishable_key: str = "unchecked"

    async def api(self, method: str, path: str, body: object = None) -> Json:
        return await self.client.call(method, path, self.api_key, body)

    async def create_queue(self, **settings: object) -> str:
        """Nobody's time runs out during a benchmark unless it says so."""
        patient = {"name": "Benchmark", "sessionTtlSeconds": 7200, "abandonAfterSeconds": 7200}
        return str((await self.api("POST", "/queues", patient | settings))["id"])

    async def join(self, queue_id: str, body: object = None) -> Json:
        path = f"/queues/{queue_id}/tickets"
        return await self.client.call("POST", path, self.publishable_key, body)

    async def join_many(self, queue_id: str, count: int) -> list[Json]:
        tickets = []

        async def join(_: int) -> None:
            tickets.append(await self.join(queue_id))

        await for_each(range(count), join)
        return tickets

    async def fill(self, queue_id: str, count: int) -> None:
        """Joins without keeping the tickets, and waits until history has them."""
        await for_each(range(count), lambda _: self.join(queue_id))
        await self.history_caught_up(queue_id)

    async def history_caught_up(self, queue_id: str) -> None:
        """The baseline keeps no history."""


@dataclass(kw_only=True)
class Service(Server):
    settings: Settings
    log: Path

    async def history_caught_up(self, queue_id: str) -> None:
        """Adds one ticket and waits for its event: a queue's history is written in order."""
        await self.history_has(await self.join(queue_id))

    async def history_has(self, ticket: Json, event_type: str = "ticket.joined") -> None:
        path = f"/queues/{ticket['queueId']}/events?ticketId={ticket['id']}"

        async def is_written() -> bool:
            return any(e["type"] == event_type for e in (await self.api("GET", path))["data"])

        await until(f"{event_type} in history", is_written)

    async def events(self, queue_id: str) -> AsyncIterator[Json]:
        path, cursor = f"/queues/{queue_id}/events?limit=1000", ""
        while True:
            page = await self.api("GET", path + cursor)
            for event in page["data"]:
                yield event
            if not page["nextCursor"] or not page["data"]:
                return
            cursor = f"&cursor={page['nextCursor']}"

    async def stats(self, queue_id: str) -> Json:
        return await self.api("GET", f"/queues/{queue_id}/stats")

    async def admit(self, queue_id: str, capacity: int) -> None:
        """Raises the capacity, and waits until the slots are taken and history has it all."""
        await self.api("PATCH", f"/queues/{queue_id}", {"capacity": capacity})
        await self.sessions_reach(queue_id, capacity)

    async def sessions_reach(self, queue_id: str, count: int) -> None:
        async def is_reached() -> bool:
            return bool((await self.stats(queue_id))["active"] >= count)

        await until(f"{count} sessions", is_reached)
        await self.history_caught_up(queue_id)

    def logged(self, event: str) -> list[Json]:
        lines = (line for line in self.log.read_text().splitlines() if f'"{event}"' in line)
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]


@asynccontextmanager
async def running_service(
    *, without: str = "", checkout: str = "", **overrides: object
) -> AsyncIterator[Service]:
    """`waiting-room serve` with a tenant. Overrides are settings, such as `workers=9`.

    `without` names a fast path to switch off, and `checkout` another copy of the project to run.
    """
    command = [str(Path(checkout, "run").absolute()), "waiting-room"] if checkout else [COMMAND]
    if without:
        command = [sys.executable, "-m", "bench.harness.without", without]
    with _stores() as (settings, stores, log):
        assert settings.secret
        port = free_port()
        values = {
            "valkey_url": settings.valkey_url,
            "database_url": settings.database_url,
            "secret": settings.secret.get_secret_value(),
            "port": port,
            **overrides,
        }
        environment = {PREFIX + name.upper(): str(value) for name, value in values.items()}
        tenant = json.loads(
            subprocess.check_output(
                [*command, "tenant:create", "benchmark", "--json"],
                env=clean_environment() | environment,
                timeout=120,
            )
        )
        async with _serving([*command, "serve"], environment, port, log) as (client, own):
            keys = tenant["apiKey"], tenant["publishableKey"]
            yield Service(client, own, stores, *keys, settings=settings, log=log)


@asynccontextmanager
async def running_baseline(*, tuned: bool) -> AsyncIterator[Server]:
    if not (BASELINE / "node_modules").exists():
        progress("Installing the baseline's packages")
        install = [program("npm"), "install", "--no-package-lock", "--no-audit", "--no-fund"]
        subprocess.run(install, cwd=BASELINE, stdout=sys.stderr, check=True, timeout=600)
    with _stores(with_postgres=False) as (settings, stores, log):
        port = free_port()
        environment = {
            "PORT": str(port),
            "VALKEY_URL": str(settings.valkey_url).replace("valkey://", "redis://"),
            "TUNED": "1" if tuned else "",
        }
        command = [program("node"), str(BASELINE / "server.js")]
        async with _serving(command, environment, port, log) as (client, own):
            yield Server(client, own, stores)


@asynccontextmanager
async def running_valkey() -> AsyncIterator[ValkeyClient]:
    with _stores(with_postgres=False) as (settings, _, _):
        valkey = ValkeyClient(str(settings.valkey_url))
        try:
            yield valkey
        finally:
            await valkey.close()


def program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise BenchError(f"{name} is not installed")


@contextmanager
def _stores(*, with_postgres: bool = True) -> Iterator[tuple[Settings, Processes, Path]]:
    with tempfile.TemporaryDirectory(prefix="waiting-room-bench-") as folder:
        # Constructed, not loaded: the environment may name somebody's real stores.
        wanted = Settings.model_construct(
            data_dir=Path(folder) / "data",
            database_url=None if with_postgres else "postgresql://unused",
            secret=SecretStr(os.urandom(32).hex()),
        )
        with open_stores(wanted) as settings:
            urls = [settings.valkey_url, *([settings.database_url] if with_postgres else [])]
            ours = Processes(os.getpid())
            pids = [ours.listening_on(urlsplit(str(url)).port)[0].pid for url in urls]
            yield settings, Processes(*pids), Path(folder) / "server.log"


@asynccontextmanager
async def _serving(
    command: Sequence[str], environment: Mapping[str, str], port: int, log: Path
) -> AsyncIterator[tuple[Client, Processes]]:
    with (
        started(command, clean_environment() | dict(environment), log) as process,
        closing(Client(port)) as client,
    ):

        async def is_ready() -> bool:
            if process.poll() is not None:
                raise BenchError(f"{command[0]} ended with status {process.returncode}")
            with suppress(OSError):
                return (await client.send("GET", "/readyz")).status == 200
            return False

        await until(f"a server at {HOST}:{port}", is_ready, 120)
        yield client, Processes(process.pid)
