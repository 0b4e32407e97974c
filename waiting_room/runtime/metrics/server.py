"""`GET /metrics`."""

import asyncio
import os
import socket
from collections.abc import Iterable
from pathlib import Path

import psutil
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest, multiprocess
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from waiting_room.cache import Cache
from waiting_room.runtime.metrics import FOLDER_VARIABLE
from waiting_room.runtime.metrics.stores import store_metrics
from waiting_room.services import Services
from waiting_room.web.fast.server import Server


class _Scrape(Collector):
    def __init__(self, of_stores: list[Metric]) -> None:
        self._of_stores = of_stores

    def collect(self) -> Iterable[Metric]:
        folder = os.environ[FOLDER_VARIABLE]
        # A killed worker cannot take back its own count of sockets.
        for path in Path(folder).glob("gauge_livesum_*.db"):
            if not psutil.pid_exists(pid := int(path.stem.rpartition("_")[2])):
                multiprocess.mark_process_dead(pid, folder)  # type: ignore[no-untyped-call]
        workers = multiprocess.MultiProcessCollector(None, folder)  # type: ignore[no-untyped-call]
        return [*workers.collect(), *self._of_stores]  # type: ignore[no-untyped-call]


async def serve(listener: socket.socket, services: Services, stopping: asyncio.Event) -> None:
    control, database = services.queues.control, services.database
    of_stores = Cache(lambda _: store_metrics(control, database), ttl_seconds=1)

    async def scrape(_: Request) -> Response:
        body = generate_latest(_Scrape(await of_stores.get("")))
        return Response(body, media_type=CONTENT_TYPE_LATEST)

    app = Starlette(routes=[Route("/metrics", scrape)])
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=5,
    )
    server = Server(config)
    async with asyncio.TaskGroup() as group:
        group.create_task(server.serve([listener]))
        await stopping.wait()
        server.should_exit = True
