"""What each web worker counts."""

import asyncio
from collections.abc import Callable
from functools import cache

from prometheus_client import Gauge, Histogram

from waiting_room.web.routes import Route

REQUEST_SECONDS = Histogram(
    "waiting_room_request_seconds",
    "From a request's head to its reply.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5),
)
SOCKETS = Gauge("waiting_room_sockets", "Open sockets.", multiprocess_mode="livesum")
SOCKET_LIMIT = Gauge(
    "waiting_room_socket_limit",
    "How many sockets the workers can hold.",
    multiprocess_mode="livesum",
)


@cache
def _histogram(method: str, path: str, status: int) -> Histogram:
    return REQUEST_SECONDS.labels(method, path, status)


def observe_request(route: Route, status: int, seconds: float) -> None:
    _histogram(route.method, route.plain_path, status).observe(seconds)


async def report_sockets(count: Callable[[], int], limit: int) -> None:
    SOCKET_LIMIT.set(limit)
    while True:
        SOCKETS.set(count())
        await asyncio.sleep(1)
