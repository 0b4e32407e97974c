"""The faults. Each breaks one thing, mends it, and only then returns."""

import os
import signal
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

from support.receiver import DROP, Reply
from tests.faults.proxy import HOST
from tests.faults.rig import frozen, stopped
from tests.faults.run.history import held_by
from tests.faults.run.records import LostStretch, Span
from tests.support.sentinel import NAME, wait_for

STEP_SECONDS = (2, 10, 3600)
TARGETS = defaultdict(list)
"""Faults of different targets may happen at once."""


def of(target, *, loses=None, keeps_postgres_away=False):
    """`loses` names the store whose last writes it takes. Only one store loses at a time."""

    def register(fault):
        fault.loses = loses
        fault.keeps_postgres_away = keeps_postgres_away or target == "postgres"
        TARGETS[target].append(fault)
        return fault

    return register


@contextmanager
def noted_in(spans):
    began = time.time()
    yield
    spans.append(Span(began, time.time()))


class Faults:
    def __init__(self, stage, receiver, staff, outcome, random):
        self._stage, self._group = stage, stage.group
        self._receiver = receiver
        self._staff = staff
        self._outcome = outcome
        self._random = random
        self._site = random.choice(stage.sites)

    def _linger(self):
        """Sometimes past the 3 s after which the service counts as down."""
        time.sleep(self._random.choice([0.3, 1, 2, 3.5]))

    def _losing(self):
        return noted_in(self._outcome.losses)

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

    @of("valkey", loses="valkey")
    def empty_valkey(self):
        self._staff.stop_things()
        with self._losing():
            self._group.primary.ask("FLUSHALL")

    @of("valkey", loses="valkey")
    def roll_back_valkey(self):
        """As a power cut does: the end of the append-only file never reached the disk."""
        self._staff.stop_things()
        with self._losing():
            primary = self._kill_primary()
        newest = max(primary.data.glob("*/*.incr.aof"), key=lambda file: file.stat().st_mtime)
        cut_bytes = int(10 ** self._random.uniform(3, 6))
        os.truncate(newest, max(0, newest.stat().st_size - cut_bytes))
        primary.start()

    @of("valkey", loses="valkey")
    def fail_over(self):
        """Planned: the old primary takes writes until the instances hear of the new one."""
        self._fail_over(lambda old: None)

    @of("valkey", loses="valkey")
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
        self._staff.stop_things()

        with self._losing():
            break_old(old)
            self._promote(old, new)
        new.ask("CONFIG", "SET", "masterauth", "")
        new.ask("CONFIG", "REWRITE")

    def _promote(self, old, new):
        group = self._group
        wait_for(lambda: group.sentinels[0].ask("SENTINEL", "FAILOVER", NAME), "a failover")
        group.wait_for_successor(old)
        self._stage.valkey_address.lead_to(new.port)
        if not old.is_running:
            old.start()
        old.ask("REPLICAOF", HOST, new.port)

    @of("valkey")
    def demote_valkey(self):
        """Loses nothing. The old primary keeps its connections, and answers READONLY."""
        self._group.wait_until_settled()
        old, new = self._group.primary, self._group.replica
        # Valkey times a pause by the clock that another fault may step forward meanwhile.
        old.ask("CLIENT", "PAUSE", 1000 * 10 * max(STEP_SECONDS), "WRITE")
        written = _offset(old)
        wait_for(lambda: _offset(new) >= written, "the replica")
        self._promote(old, new)
        old.ask("CLIENT", "UNPAUSE")
        self._staff.until_each_instance_writes()

    def _step(self, seconds):
        with noted_in(self._outcome.steps):
            self._stage.clock.step(seconds)

    def _step_briefly(self, direction):
        seconds = direction * self._random.choice(STEP_SECONDS)
        self._step(seconds)
        self._linger()
        self._step(-seconds)

    @of("clock")
    def step_the_clock_forward_briefly(self):
        self._step_briefly(1)

    @of("clock")
    def step_the_clock_back_briefly(self):
        self._step_briefly(-1)

    @of("clock")
    def step_the_clock_forward_for_good(self):
        self._step(self._random.choice(STEP_SECONDS))

    @of("clock")
    def step_the_clock_back_for_good(self):
        self._step(-self._random.choice(STEP_SECONDS))

    @of("postgres")
    def demote_postgres(self):
        self._stage.pair.switch_over()
        for proxy in self._to_postgres():
            proxy.lead_to(self._stage.postgres.port)
        self._staff.until_each_instance_writes()

    @of("postgres", loses="postgres")
    def roll_back_postgres(self):
        """To a snapshot of a few seconds ago, while Valkey runs."""
        pair, queues = self._stage.pair, self._outcome.queues
        # An earlier loss of Valkey's is mended from the part of history that stays.
        self._staff.until_each_instance_writes(queues)
        pair.copy()
        kept = {each: len(self._held_by(pair.spare, each)[0]) for each in queues}
        self._linger()
        self._staff.stop_things()

        pair.swap()
        swapped_at = time.time()
        for proxy in self._to_postgres():
            proxy.lead_to(pair.primary.port)
            proxy.drop_connections()
        pair.wait_until_spare_is_unused()
        for queue_id, record in queues.items():
            events, tickets = self._held_by(pair.spare, queue_id)
            count = kept[queue_id]
            record.lost_stretches.append(LostStretch(swapped_at, count, events[count:], tickets))
        pair.spare.stop()
        self._staff.until_each_instance_writes(queues)

    def _to_postgres(self):
        return [proxy for site in self._stage.sites for proxy in site.to_postgres]

    def _held_by(self, server, queue_id):
        return held_by(server, self._stage.tenant.id, queue_id)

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

    @of("network", keeps_postgres_away=True)
    def cut_off_postgres(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.cut())

    @of("network", keeps_postgres_away=True)
    def delay_postgres(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.delay(0.5))

    @of("network", keeps_postgres_away=True)
    def lose_replies_to_commits(self):
        self._break(self._site.to_postgres, lambda proxy: proxy.lose_replies(to=b"COMMIT"))

    @of("receiver")
    def break_the_webhook_receiver(self):
        self._receiver.usual = self._random.choice([DROP, Reply(500)])
        self._linger()
        self._receiver.usual = Reply(200)


def _offset(server):
    return server.ask("INFO", "replication")["master_repl_offset"]


def _has_whole_file(server):
    info = server.ask("INFO", "persistence")
    return not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])


def rounds(count, random, only=None):
    """Lists of faults to inject together. No kind comes again before every other has come."""
    deck = []
    while count:
        if not deck:
            deck = [(target, fault) for target, faults in TARGETS.items() for fault in faults]
            deck = [card for card in deck if not only or card[1].__name__ in only]
            random.shuffle(deck)
        chosen = {}
        most = min(count, random.choice([1, 2, 3, 3]))
        for target, fault in list(deck):
            losers = {each.loses for each in [fault, *chosen.values()]} - {None}
            if target not in chosen and len(chosen) < most and len(losers) < 2:
                chosen[target] = fault
                deck.remove((target, fault))
        count -= len(chosen)
        yield list(chosen.values())
