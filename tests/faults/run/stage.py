"""Two instances on a Sentinel group and a Postgres, each with its own proxies to the stores.

The first finds Valkey's primary through Sentinel, and the second at one address that follows it.
"""

import signal
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tests.faults.proxy import HOST, Proxy
from tests.faults.run.postgres_pair import PostgresPair
from tests.support.clock import SteppedClock
from tests.support.deployment import Deployment, Instance
from tests.support.sentinel import NAME, SentinelGroup

SETTINGS = {
    "dispatch_timeout_seconds": 1,
    "dispatch_lease_seconds": 3,
    "webhook_retry_seconds": 1,
    "webhook_max_attempts": 1000,
}
NEVER_MS = 600_000
"""Sentinel fails over only when told to, so that the run knows of every loss."""


class Site(NamedTuple):
    instance: Instance
    to_valkey: list[Proxy]
    to_postgres: list[Proxy]


class Stage(ExitStack):
    def __init__(self, folder):
        super().__init__()
        with ExitStack() as stack:
            self.clock = SteppedClock(folder)
            self.pair = stack.enter_context(PostgresPair(folder))
            self.group = SentinelGroup(folder, down_after_ms=NEVER_MS)
            for server in self.group.servers:
                # Under `everysec`, a busy disk puts off writes, and a mere kill would lose them.
                server.lines.append("appendfsync no")
                server.prepare = partial(self._on_the_clock, server.prepare)
            stack.enter_context(self.group)
            self.group.sentinels[0].ask("SENTINEL", "SET", NAME, "failover-timeout", 20_000)
            self.deployment = Deployment(folder, self.group.url, self.postgres.url, **SETTINGS)
            self.tenant = self.deployment.create_tenant()
            to_each = [self._proxy_to(stack, server) for server in self.group.servers]
            to_sentinel = stack.enter_context(Proxy(self.group.url, announced=to_each))
            self.valkey_address = self._proxy_to(stack, self.group.primary)
            self.sites = [
                self._launch(stack, to_sentinel.url, to_each),
                self._launch(stack, self.valkey_address.url, [self.valkey_address]),
            ]
            for site in self.sites:
                site.instance.wait_until_serving()
            self.push(stack.pop_all())

    @property
    def postgres(self):
        return self.pair.primary

    def _on_the_clock(self, prepare):
        return self.clock.command(prepare())

    def _proxy_to(self, stack, server):
        return stack.enter_context(Proxy(f"valkey://{HOST}:{server.port}"))

    def _launch(self, stack, valkey_url, to_valkey):
        to_postgres = stack.enter_context(Proxy(self.postgres.url))
        instance = self.deployment.instance(valkey_url=valkey_url, database_url=to_postgres.url)
        instance.launch()
        stack.callback(instance.stop, signal.SIGINT)
        return Site(instance, to_valkey, [to_postgres])
