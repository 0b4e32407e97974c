"""Dispatchers for one test, and short ways to make and find deliveries."""

import asyncio
import secrets

from support.providers import apns_credentials, fcm_credentials
from tests.support.api import PATIENCE_SECONDS, body_of, eventually
from tests.support.commands import run_command
from waiting_room.capacity.engine import Join
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.worker import Worker

HASTY = {
    "dispatch_sweep_seconds": 0.1,
    "push_retry_seconds": "0.05",
    "webhook_retry_seconds": "0.05",
}
NEVER = 3600
CREDENTIALS = {"fcm": fcm_credentials, "apns": apns_credentials}


class Dispatch:
    """Every worker and command that it starts has the loopback providers' addresses."""

    def __init__(self, deployment, services, providers):
        self._deployment = deployment
        self._services = services
        self._providers = providers
        self._stopping = asyncio.Event()
        self._workers = []
        self._instances = []
        self._connection = None

    def start(self, **settings):
        """A worker inside this process."""
        services, own = self._services, DispatchSettings(**self._providers | HASTY | settings)
        parts = (services.database, services.keyring, services.engine, services.history)
        worker = Worker(*parts, services.settings, own)
        self._workers.append(asyncio.create_task(worker.run(self._stopping)))
        return self._workers[-1]

    async def stop(self):
        self._stopping.set()
        await asyncio.wait_for(asyncio.gather(*self._workers), PATIENCE_SECONDS)
        self._stopping, self._workers = asyncio.Event(), []

    async def serve(self, **settings):
        """`waiting-room serve --role dispatchers`."""
        instance = self._deployment.instance("--role", "dispatchers", **self._providers | settings)
        self._instances.append(instance)
        await asyncio.to_thread(instance.start)
        return instance

    async def command(self, *words, using=run_command, **options):
        """In a thread, so that the providers go on answering."""
        return await asyncio.to_thread(using, self._deployment, *words, **self._providers | options)

    async def sql(self, statement, *arguments):
        self._connection = self._connection or await self._services.database.connect()
        return await self._connection.fetch(statement, *arguments)

    async def forget_earlier_tests(self):
        tables = ("webhooks", "push_accounts", "devices", "fan_outs", "deliveries")
        for table in (*tables, "dispatch_workers"):
            await self.sql(f"DELETE FROM {table}")

    async def close(self):
        for instance in self._instances:
            instance.kill()
        await self.stop()
        await self._connection.close()


def phone(platform="fcm", **changes):
    return {"platform": platform, "token": secrets.token_hex(32)} | changes


async def save_credentials(api, *platforms):
    for platform in platforms:
        body_of(await api.put(f"/push/{platform}", json=CREDENTIALS[platform]()))


async def add_webhook(api, receiver, *events):
    body = {"url": f"{receiver.url}/hooks", "events": events or ["ticket.admitted"]}
    return body_of(await api.post("/webhooks", json=body), 201)


async def fill(services, api, queue_id, count):
    """Joins without HTTP, which would take most of a test's time."""
    joins = (Join(by_backend=True) for _ in range(count))
    await asyncio.gather(*(services.engine.join(api.tenant.id, queue_id, each) for each in joins))


async def admit_one(api, **body):
    return await api.join(await api.create_queue(), **body)


async def deliveries(api, count, status=None, **query):
    """Waits until there are that many of that status, and no more."""
    query |= {"status": status} if status else {}

    async def enough():
        found = await api.all_of("/deliveries", **query)
        return len(found) >= count and found

    found = await eventually(enough)
    assert len(found) == count, found
    return found


async def one_delivery(api, status=None, **query):
    return (await deliveries(api, 1, status, **query))[0]
