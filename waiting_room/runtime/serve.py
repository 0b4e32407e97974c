"""Runs the whole service until SIGINT or SIGTERM."""

import asyncio
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

from starlette.routing import BaseRoute

from waiting_room.api import route_table
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.dispatchers.worker import Worker
from waiting_room.gateway.hub import socket_limit
from waiting_room.logs import outages_unlogged
from waiting_room.runtime import maintenance as loops
from waiting_room.runtime import metrics
from waiting_room.runtime.child import Job
from waiting_room.runtime.listeners import check_port, open_listeners, raise_open_file_limit
from waiting_room.runtime.preparation import prepare_stores
from waiting_room.runtime.processes import Processes
from waiting_room.runtime.web_worker import serve_web
from waiting_room.services import Services, open_services
from waiting_room.settings import PREFIX, Role, Settings
from waiting_room.stores.binding import Binding
from waiting_room.stores.embedded.stores import open_stores

METRICS_PORT_SETTING = f"{PREFIX}METRICS_PORT"
# Each destination that hangs in a name look-up or a sign-in holds one.
MAX_DISPATCH_THREADS = 256
ExtraRoutes = Callable[[], Sequence[BaseRoute]]


def serve(
    settings: Settings, extra_routes: ExtraRoutes, on_ready: Callable[[Settings, int], None]
) -> None:
    """`on_ready` gets the settings in force, and how many sockets the workers can hold."""
    # Until there are processes to drain, a signal only has to unwind the stack.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if Role.DISPATCHERS in settings.role:
        DispatchSettings.load()  # a mistake stops the start, not each of the child's
    raise_open_file_limit()
    settings = settings.model_copy(update={"port": check_port(settings.host, settings.port)})
    if settings.metrics_port:
        check_port(settings.metrics_host, settings.metrics_port, METRICS_PORT_SETTING)
    route_table()  # imported once, here, for all workers to share
    counts = metrics.shared_folder() if settings.metrics_port else nullcontext()
    with open_stores(settings) as settings, counts:
        with outages_unlogged():
            binding = asyncio.run(_prepare(settings))
        serves_web = Role.API in settings.role or Role.GATEWAY in settings.role
        # With neither role, one worker still answers the health checks.
        workers = settings.workers if serves_web else 1
        listeners = open_listeners(settings.host, settings.port, workers)
        processes = Processes(settings, binding, _jobs(settings, listeners, extra_routes))
        try:
            processes.start()
            on_ready(settings, workers * socket_limit() if Role.GATEWAY in settings.role else 0)
            processes.supervise_until_signalled()
        finally:
            processes.stop()


async def _prepare(settings: Settings) -> Binding:
    async with open_services(settings) as services:
        return await prepare_stores(services, for_serving=True)


async def _dispatch(services: Services, stopping: asyncio.Event) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_DISPATCH_THREADS))
    parts = (services.database, services.keyring, services.engine, services.history)
    await Worker(*parts, services.settings, DispatchSettings.load()).run(stopping)


def _jobs(
    settings: Settings, listeners: Sequence[socket.socket], extra_routes: ExtraRoutes
) -> list[Job]:
    serves_visitors = Role.API in settings.role
    jobs = [
        Job("web", partial(serve_web, listener, extra_routes), listener, serves_visitors)
        for listener in listeners
    ]
    if Role.MAINTENANCE in settings.role:
        jobs.append(Job("maintenance", loops.run, keeps_history=True))
    if Role.DISPATCHERS in settings.role:
        jobs.append(Job("dispatchers", _dispatch))
    if settings.metrics_port:
        [listener] = open_listeners(settings.metrics_host, settings.metrics_port, 1)
        jobs.append(Job("metrics", partial(metrics.serve, listener), listener))
    return jobs
