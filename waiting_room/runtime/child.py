"""What runs in each of the supervisor's processes."""

import asyncio
import gc
import os
import signal
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import structlog
import uvloop

from waiting_room.logs import configure_logs
from waiting_room.runtime.guard import Guard
from waiting_room.services import Services, open_services
from waiting_room.settings import Settings
from waiting_room.stores.binding import Binding

log = structlog.get_logger(__name__)

WATCH_SECONDS = 0.05
REPORTED_STALL_MS = 1000
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[Services, asyncio.Event], Awaitable[None]]
    """Runs until the event is set. If it returns earlier, a new process takes over."""
    listener: socket.socket | None = None
    serves_visitors: bool = False
    keeps_history: bool = False


def run_job(
    job: Job,
    settings: Settings,
    binding: Binding,
    supervisor_pid: int,
    listeners: Sequence[socket.socket],
) -> None:
    # Ctrl-C reaches the whole process group, but the order of stopping is the supervisor's.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, lambda *_: os._exit(0))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    for listener in listeners:
        if listener is not job.listener:
            listener.close()
    configure_logs(settings.log_level)
    # Requests make few cycles, and a full collection walks every socket's objects.
    gc.set_threshold(10_000, 20, 100)
    uvloop.run(_run(job, settings, binding, supervisor_pid))


async def _run(job: Job, settings: Settings, binding: Binding, supervisor_pid: int) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    longest_stall_ms = 0

    def stop_without_draining() -> None:
        settings.drain_seconds = settings.reconnect_spread_seconds = 0
        stopping.set()

    async def watch() -> None:
        """Notices when the supervisor is gone, and measures how late the event loop runs."""
        nonlocal longest_stall_ms
        while os.getppid() == supervisor_pid:
            began = time.monotonic()
            await asyncio.sleep(WATCH_SECONDS)
            stall_ms = round((time.monotonic() - began - WATCH_SECONDS) * 1000)
            longest_stall_ms = max(longest_stall_ms, stall_ms)
            if stall_ms > REPORTED_STALL_MS:
                log.warning("event_loop_stalled", stall_ms=stall_ms)
        stop_without_draining()

    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    loop.add_signal_handler(signal.SIGQUIT, stop_without_draining)
    watching = asyncio.create_task(watch())
    log.info("process_started", job=job.name)
    try:
        async with open_services(settings, serving=job.serves_visitors) as services:
            guard = Guard(services.valkey, services.database, services.keyring, binding)
            guarding = asyncio.create_task(guard.run(keeps_history=job.keeps_history))
            try:
                await job.run(services, stopping)
            finally:
                guarding.cancel()
                await asyncio.wait([guarding])
    finally:
        watching.cancel()
        log.info("process_stopped", job=job.name, longest_stall_ms=longest_stall_ms)
