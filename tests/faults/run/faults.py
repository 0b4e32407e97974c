"""The faults. Each breaks one thing, mends it, and only then returns."""

import os
import signal
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

from tests.faults.proxy import HOST
from tests.faults.rig import frozen, stopped
from tests.faults.run.records import Loss
from tests.support.receiver import DROP, Reply
from tests.support.sentinel import NAME, wait_for

TARGETS = defaultdict(list)
"""Faults of different targets may happen at once."""


def of(target):
    def register(fault):
        TARGETS[target].append(fault)
        return fault

    return register


class Faults:
    def __init__(self, stage, receiver, losses, random):
        self._stage, self._group = stage, stage.group
        self._receiver = receiver
        self._losses = losses
        self._random = random
        self._site = random.choice(stage.sites)

    def _linger(self):
        """Sometimes past the 3 s after which the service counts as down."""
        time.sleep(self._random.choice([0.3, 1, 2, 3.5]))

    @contextmanager
    def _losing(self):
        began = time.time()
        yield
        self._losses.append(Loss(began, time.time()))

    def _kill_primary(self):
        primary = self._group.primary
        wait_for(lambda: _has_whole_file(primary), "the append-only file")
        primary.kill()
        return primary

    @of("valkey")
    def kill_valkey(self):
        primary = self._kill_primary()
        self._linger()
        primary.start()

    @of("valkey")
    def freeze_valkey(self):
        with frozen(self._group.primary):
            self._linger()

    @of("valkey")
    def empty_valkey(self):
        with self._losing():
            self._group.primary.ask("FLUSHALL")

    @of("valkey")
    def roll_back_valkey(self):
        """As a power cut does: the end of the append-only file never reached the disk."""
        with self._losing():
            primary = self._kill_primary()
        newest = max(primary.data.glob("*/*.incr.aof"), key=lambda file: file.stat().st_mtime)
        cut_bytes = int(10 ** self._random.uniform(3, 6))
        os.truncate(newest, max(0, newest.stat().st_size - cut_bytes))
        primary.start()

    @of("valkey")
    def fail_over(self):
        """Planned: the old primary takes writes until the instances hear of the new one."""
        self._fail_over(lambda old: None)

    @of("valkey")
    def fail_over_after_a_crash(self):
        self._fail_over(lambda old: old.kill())

    def _fail_over(self, break_old):
        group = self._group
        group.wait_until_settled()
        old, new = group.primary, group.replica
        # The replica falls behind, since it is cut off and cannot log in again.
        new.ask("CONFIG", "SET", "masterauth", "wrong")
        old.ask("CLIENT", "KILL", "TYPE", "replica")
        time.sleep(self._random.uniform(0, 0.5))

        with self._losing():
            break_old(old)
            wait_for(lambda: group.sentinels[0].ask("SENTINEL", "FAILOVER", NAME), "a failover")
            group.wait_for_successor(old)
            if not old.is_running:
                old.start()
            old.ask("REPLICAOF", HOST, new.port)
        new.ask("CONFIG", "SET", "masterauth", "")
        new.ask("CONFIG", "REWRITE")

    @of("postgres")
    def stop_postgres(self):
        with stopped(self._stage.postgres):
            self._linger()

    @of("postgres")
    def kill_postgres(self):
        self._stage.postgres.kill()
        self._linger()
        self._stage.postgres.start()

    @of("postgres")
    def freeze_postgres(self):
        with frozen(self._stage.postgres):
            self._linger()

    @of("service")
    def kill_a_process(self):
        instance = self._site.instance
        job = self._random.choice(["web", "maintenance", "dispatchers"])
        for pid in wait_for(lambda: instance.pids(job), f"a {job} process"):
            os.kill(pid, signal.SIGKILL)

    @of("service")
    def kill_an_instance(self):
        self._site.instance.kill()
        self._start_instance()

    @of("service")
    def restart_an_instance(self):
        self._site.instance.stop()
        self._start_instance()

    def _start_instance(self):
        # While a store is away, `serve` may refuse to start. An init system would try again too.
        for _ in range(10):
            with suppress(AssertionError):
                return self._site.instance.start()
        return self._site.instance.start()

    @of("service")
    def freeze_an_instance(self):
        supervisor = self._site.instance.process
        os.killpg(supervisor.pid, signal.SIGSTOP)
        try:
            self._linger()
        finally:
            os.killpg(supervisor.pid, signal.SIGCONT)

    def _break(self, proxies, how):
        for proxy in proxies:
            how(proxy)
        self._linger()
        for proxy in proxies:
            proxy.mend()

    @of("network")
    def cut_off_valkey(self):
        self._break(self._site.to_valkey, lambda proxy: proxy.cut())

    @of("network")
    def delay_valkey(self):
        seconds = self._random.choice([0.2, 2])
        self._break(self._site.to_valkey, lambda proxy: proxy.delay(seconds))

    @of("network")
    def lose_replies_of_valkey(self):
        self._break(self._site.to_valkey, lambda proxy: proxy.lose_replies())

    @of("network")
    def cut_off_postgres(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.cut())

    @of("network")
    def delay_postgres(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.delay(0.5))

    @of("network")
    def lose_replies_to_commits(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.lose_replies(to=b"COMMIT"))

    @of("receiver")
    def break_the_webhook_receiver(self):
        self._receiver.usual = self._random.choice([DROP, Reply(500)])
        self._linger()
        self._receiver.usual = Reply(200)


def _has_whole_file(server):
    info = server.ask("INFO", "persistence")
    return not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])


def rounds(count, random):
    """Lists of faults to inject together. No kind comes again before every other has come."""
    deck = []
    while count:
        if not deck:
            deck = [(target, fault) for target, faults in TARGETS.items() for fault in faults]
            random.shuffle(deck)
        chosen = {}
        most = min(count, random.choice([1, 2, 3, 3]))
        for target, fault in list(deck):
            if target not in chosen and len(chosen) < most:
                chosen[target] = fault
                deck.remove((target, fault))
        count -= len(chosen)
        yield list(chosen.values())
