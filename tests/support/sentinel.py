"""A real primary, its replica and their Sentinels."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

import valkey

from tests.support.stores import ValkeyServer
from waiting_room.stores.embedded.folder import write_private
from waiting_room.stores.embedded.server import HOST

NAME = "sale"
PATIENCE_SECONDS = 60


def wait_for(condition, awaited):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with suppress(valkey.ValkeyError):
            if outcome := condition():
                return outcome
        assert time.monotonic() < deadline, f"gave up waiting for {awaited}"
        time.sleep(0.05)


class Member(ValkeyServer):
    """One server of several. Its configuration is written once, since the server rewrites it.

    With `tls`, a `Certificates`, it speaks nothing else and wants a client's certificate too.
    """

    def __init__(self, folder, lines=(), *, password="", tls=None):
        super().__init__(folder)
        self.password, self.tls, self.lines = password, tls, list(lines)

    def prepare(self):
        self.data.mkdir(exist_ok=True)
        file = self.folder / "member.conf"
        if not file.exists():
            listening = self.tls.server_lines(self.port) if self.tls else [f"port {self.port}"]
            lines = [f"bind {HOST}", *listening, f'requirepass "{self.password}"', *self.lines]
            write_private(file, "\n".join(lines) + "\n")
        return [str(self.program), str(file), *self.extra_args]

    def is_ready(self):
        with suppress(valkey.ValkeyError):
            return self.ask("PING")

    def ask(self, *words):
        options = {"ssl": True, **self.tls.client_options} if self.tls else {}
        with valkey.Valkey(
            HOST, self.port, password=self.password, decode_responses=True, **options
        ) as client:
            return client.execute_command(*words)


def data_lines(password):
    return ["appendonly yes", 'save ""', "repl-diskless-sync-delay 0", f'masterauth "{password}"']


def url_of(kind, members, path="", *, password, tls, **options):
    credentials = f":{quote(password, safe='')}@" if password else ""
    hosts = ",".join(f"{HOST}:{member.port}" for member in members)
    options |= tls.client_options if tls else {}
    query = f"?{urlencode(options, quote_via=quote)}" if options else ""
    return f"valkey{'s' if tls else ''}{kind}://{credentials}{hosts}{path}{query}"


class SentinelGroup(ExitStack):
    """Use it in a `with` block, and give `url` to a `Deployment`.

    `servers` and `sentinels` can be killed, frozen and started like any `ValkeyServer`.
    """

    def __init__(self, folder, *, sentinels=1, down_after_ms=1000, password="", tls=None):
        super().__init__()
        folder = Path(folder)
        self.servers = [
            Member(folder / f"server-{n}", data_lines(password), password=password, tls=tls)
            for n in range(2)
        ]
        first, second = self.servers
        second.lines.append(f"replicaof {HOST} {first.port}")
        watching = [
            f"sentinel monitor {NAME} {HOST} {first.port} {sentinels // 2 + 1}",
            f"sentinel down-after-milliseconds {NAME} {down_after_ms}",
            f"sentinel failover-timeout {NAME} 3000",
            *[f'sentinel auth-pass {NAME} "{password}"'] * bool(password),
        ]
        own = {"sentinel_password": f"sentinel {password}"} if password else {}
        self.sentinels = [
            Member(folder / f"sentinel-{n}", watching, password="".join(own.values()), tls=tls)
            for n in range(sentinels)
        ]
        for sentinel in self.sentinels:
            sentinel.extra_args = ["--sentinel"]
        self.url = url_of(
            "+sentinel", self.sentinels, f"/{NAME}", password=password, tls=tls, **own
        )

    def __enter__(self):
        with ExitStack() as starting:
            for server in self.servers:
                starting.enter_context(server)
            # A Sentinel that finds no replica at first looks again only after ten seconds.
            wait_for(lambda: is_in_step(self.servers[1]), "the replica")
            for sentinel in self.sentinels:
                starting.enter_context(sentinel)
                # Or it would notice a returning replica only after ten seconds.
                sentinel.ask("SENTINEL", "DEBUG", "INFO-PERIOD", 1000)
            self.wait_until_settled()
            self.push(starting.pop_all())
        return self

    @property
    def primary(self):
        """According to the last Sentinel."""
        _, port = self.sentinels[-1].ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)
        return next(server for server in self.servers if server.port == int(port))

    @property
    def replica(self):
        primary = self.primary
        return next(server for server in self.servers if server is not primary)

    def wait_until_settled(self):
        """Until a failover is possible. Every member must be running."""

        def is_ready(sentinel):
            (replica,) = sentinel.ask("SENTINEL REPLICAS", NAME) or [None]
            fields = dict(zip(replica[::2], replica[1::2], strict=True)) if replica else {}
            primary = sentinel.ask("SENTINEL MASTER", NAME)
            return (
                (fields.get("flags"), fields.get("role-reported")) == ("slave", "slave")
                and not primary["is_sdown"]
                and primary["num-other-sentinels"] == len(self.sentinels) - 1
            )

        wait_for(
            lambda: is_in_step(self.replica) and all(map(is_ready, self.sentinels)),
            "the Sentinels to settle",
        )

    def wait_for_successor(self, old):
        """After the primary was killed or frozen."""
        wait_for(lambda: self.primary is not old, "a failover")

    def fail_over(self):
        """A planned failover. The old primary takes writes, and loses them, until `rejoin`."""
        old = self.primary
        wait_for(lambda: self.sentinels[-1].ask("SENTINEL", "FAILOVER", NAME), "a failover")
        self.wait_for_successor(old)
        return old

    def rejoin(self, old):
        """Makes a replica of a replaced primary, as Sentinel would after some ten seconds."""
        old.thaw()
        if not old.is_running:
            old.start()
        old.ask("REPLICAOF", HOST, self.primary.port)
        self.wait_until_settled()


def crash_in_step(primary, replica):
    """Kills the primary at a moment when the replica has all that it acknowledged."""
    primary.ask("CLIENT", "PAUSE", 1000 * PATIENCE_SECONDS, "WRITE")
    written = primary.ask("INFO", "replication")["master_repl_offset"]
    wait_for(
        lambda: replica.ask("INFO", "replication")["master_repl_offset"] >= written, "the replica"
    )
    primary.kill()


def is_in_step(replica):
    return replica.ask("INFO", "replication").get("master_link_status") == "up"
