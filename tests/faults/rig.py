"""Stores of a test's own, and the ways in which they lose things."""

import asyncio
import os
import signal
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import msgpack
from valkey import Valkey

from tests.faults.proxy import HOST, Proxy
from tests.support.api import body_of, eventually, problem_of
from tests.support.deployment import Deployment
from tests.support.sentinel import wait_for
from tests.support.stores import PostgresServer, ValkeyServer
from waiting_room.capacity.scripts import HEARTBEAT_KEY

UNAVAILABLE = (503, "unavailable")
LOAD, FINISH = msgpack.packb("load"), msgpack.packb("finish")
"""Steps of a restore, as they pass through a proxy."""
EVENT_TYPES = [
    f"ticket.{name}"
    for name in ("joined", "admitted", "completed", "cancelled", "expired", "session_expired")
]


class ForgetfulValkey(ValkeyServer):
    """After a crash it has what it had at the last `save`."""

    def __init__(self, folder):
        super().__init__(folder, "--appendonly", "no", "--repl-diskless-sync-delay", 0)

    def command(self, *words):
        with Valkey.from_url(self.url, socket_timeout=30) as client:
            return client.execute_command(*words)

    def save(self):
        self.command("SAVE")

    def flush(self):
        self.command("FLUSHALL")

    def roll_back(self):
        self.kill()
        self.start()

    def come_back_empty(self):
        self.kill()
        (self.data / "dump.rdb").unlink(missing_ok=True)
        self.start()

    def copy(self, other):
        """Becomes the other's replica, and a primary again once it has the other's data."""
        self.command("REPLICAOF", HOST, other.port)
        wait_for(lambda: self.command("ROLE")[3] == b"connected", "the replica")
        self.command("REPLICAOF", "NO", "ONE")

    def restart(self):
        """Loses nothing that was written before the call."""
        self.save()
        self.roll_back()


class Rig(ExitStack):
    """A Postgres, a Valkey behind a proxy, and an instance on them."""

    def __init__(self, folder, **settings):
        super().__init__()
        with ExitStack() as stack:
            self.postgres = stack.enter_context(PostgresServer(folder))
            self.valkey = stack.enter_context(ForgetfulValkey(folder))
            self.proxy = stack.enter_context(Proxy(self.valkey.url))
            self.deployment = Deployment(folder, self.valkey.url, self.postgres.url, **settings)
            self.instance = stack.enter_context(self.deployment.instance(valkey_url=self.proxy.url))
            self.push(stack.pop_all())

    def kill(self, job):
        """Returns the process id."""
        (pid,) = self.instance.pids(job)
        os.kill(pid, signal.SIGKILL)
        return pid

    async def until_next_heartbeat(self):
        """After an outage nobody is admitted before it, so a join to a free slot would wait."""
        last_beat = partial(self.valkey.command, "HGET", HEARTBEAT_KEY, "beat_at")
        before = last_beat()
        await eventually(lambda: last_beat() not in (before, None))

    async def until_recorded(self, queue_id):
        """Until the queue serves, and history holds all that has happened in it."""

        async def wait(services):
            async def is_recorded():
                return (await services.queues.control.describe(None, queue_id)).backlog == 0

            await eventually(is_recorded)

        await asyncio.to_thread(self.deployment.run, wait)


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def frozen(server):
    server.freeze()
    try:
        yield
    finally:
        server.thaw()


async def answered(request):
    """The first reply to `request()` that is not a 503."""

    async def attempt():
        reply = await request()
        return reply.status_code != 503 and reply

    return await eventually(attempt)


async def until_serving(api, queue_id):
    return body_of(await answered(lambda: api.get(f"/queues/{queue_id}/stats")))


async def refused_in_time(request, seconds):
    """A busy machine may make one reply late, so the deadline must be met once in five tries."""
    for _ in range(5):
        began = time.monotonic()
        reply = await request()
        assert problem_of(reply) == UNAVAILABLE
        assert reply.headers["retry-after"] == ("2" if "/gate/" in reply.url.path else "1")
        if time.monotonic() - began < seconds:
            return
    raise AssertionError(f"{reply.request} took over {seconds} s each time")


async def positions(api, tickets):
    return [(await api.poll(ticket))["position"] for ticket in tickets]
