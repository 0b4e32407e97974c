"""Starts a process for each job, replaces those that end, and stops them in order."""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import structlog

from waiting_room.runtime.child import STOP_SIGNALS, Job, run_job
from waiting_room.settings import Settings
from waiting_room.stores.binding import Binding

log = structlog.get_logger(__name__)

MIN_LIFE_SECONDS = 1.0
"""A process that ends sooner is replaced only after this long, so a crash cannot spin."""
STOP_SECONDS = 30
# Forked workers share the supervisor's imports, which are most of an idle worker's memory.
_context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Processes:
    def __init__(self, settings: Settings, binding: Binding, jobs: Sequence[Job]) -> None:
        self._settings = settings
        self._binding = binding
        self._jobs = jobs
        # Kept open here, so that connections wait in the kernel while a worker is replaced.
        self._listeners = [job.listener for job in jobs if job.listener]
        self._running: dict[Job, BaseProcess] = {}
        self._started_at: dict[Job, float] = {}
        self._stop_signals: list[int] = []

    def start(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: self._stop_signals.append(number))
        # The collector would write to every shared object, and so copy it into each worker.
        gc.collect()
        gc.freeze()
        for job in self._jobs:
            self._start(job)

    def _start(self, job: Job) -> None:
        arguments = (job, self._settings, self._binding, os.getpid(), self._listeners)
        process = _context.Process(target=run_job, args=arguments)  # type: ignore[attr-defined]
        # A signal must not reach the child while it still has the supervisor's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._running[job], self._started_at[job] = process, time.monotonic()

    def supervise_until_signalled(self) -> None:
        while not self._stop_signals:
            for job in self._jobs:
                process = self._running.get(job)
                if process is not None and not process.is_alive():
                    if process.exitcode:
                        log.error("process_died", job=job.name, exit_code=process.exitcode)
                    self._running.pop(job).close()
                age = time.monotonic() - self._started_at[job]
                if job not in self._running and age >= MIN_LIFE_SECONDS:
                    self._start(job)
            wait([process.sentinel for process in self._running.values()], timeout=0.1)

    def stop(self) -> None:
        """Web workers first, so that maintenance is there for as long as visitors are."""
        for listener in self._listeners:
            listener.close()
        settings = self._settings
        drain_seconds = settings.drain_seconds + settings.reconnect_spread_seconds
        self._stop([job for job in self._running if job.listener], drain_seconds + STOP_SECONDS)
        self._stop([job for job in self._running if not job.listener], STOP_SECONDS)

    def _stop(self, jobs: list[Job], seconds: float) -> None:
        processes = [self._running[job] for job in jobs]
        # Someone at a terminal has no load balancer to wait for.
        number = signal.SIGTERM if self._stop_signals[:1] == [signal.SIGTERM] else signal.SIGQUIT
        for process in processes:
            if process.is_alive() and process.pid:
                os.kill(process.pid, number)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and signal.SIGINT not in self._stop_signals[1:]:
            if not (alive := [process.sentinel for process in processes if process.is_alive()]):
                break
            wait(alive, timeout=0.1)
        for process in processes:
            process.kill()
            process.join()
