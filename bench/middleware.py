"""What the Python middleware adds to a request, with a cached answer and without one.

Requests carry a browser's headers and are made in process, one at a time, so each figure is the
time of a guarded application less that of the bare one. An uncached check calls the real service,
and so does a newcomer to an always-on queue, who passes on a held slot.
"""

import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from bench.gate import new_site_key
from bench.harness.client import HOST
from bench.harness.report import BenchError, Options, Report, main
from bench.harness.servers import running_service
from waiting_room_middleware import asgi, wsgi

# Makes that many requests, and gives the number that reached the application.
Driver = Callable[[int], Awaitable[int]]


def browser_headers(queue_id: str, token: str) -> dict[str, str]:
    return {
        "host": "shop.example",
        "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
        "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        "accept-encoding": "gzip, deflate, br",
        "accept-language": "en-GB,en;q=0.9",
        "referer": "https://shop.example/matches/42",
        "sec-fetch-dest": "document",
        "sec-fetch-mode": "navigate",
        "sec-fetch-site": "same-origin",
        "cookie": f"consent=yes; login={'x' * 64}; cart=7; wr_session_{queue_id}={token}",
    }


def asgi_driver(headers: dict[str, str], options: dict[str, Any] | None) -> Driver:
    served = 0

    async def bare(*_: Any) -> None:
        nonlocal served
        served += 1

    async def ignore(*_: Any) -> Any:
        pass

    app = asgi.RequireSession(bare, **options) if options else bare
    scope = {
        "type": "http",
        "method": "GET",
        "scheme": "https",
        "path": "/checkout/seats",
        "raw_path": b"/checkout/seats",
        "query_string": b"sector=north",
        "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
    }

    async def drive(count: int) -> int:
        before = served
        for _ in range(count):
            await app(scope.copy(), ignore, ignore)
        return served - before

    return drive


def wsgi_driver(headers: dict[str, str], options: dict[str, Any] | None) -> Driver:
    page = [b"seats"]

    def bare(*_: Any) -> Iterable[bytes]:
        return page

    app = wsgi.RequireSession(bare, **options) if options else bare
    start_response: Any = lambda *_: None  # noqa: E731
    environ = {
        "REQUEST_METHOD": "GET",
        "wsgi.url_scheme": "https",
        "PATH_INFO": "/checkout/seats",
        "QUERY_STRING": "sector=north",
    } | {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()}

    async def drive(count: int) -> int:
        return sum(app(environ.copy(), start_response) is page for _ in range(count))

    return drive


async def microseconds_each(drive: Driver, count: int) -> float:
    await drive(1)
    started = time.perf_counter()
    served = await drive(count)
    elapsed = time.perf_counter() - started
    if served != count:
        raise BenchError(f"{count - served} of {count} requests were refused")
    return elapsed / count * 1e6


async def middleware(options: Options, report: Report) -> None:
    async with running_service(workers=1) as service:
        queue_id = await service.create_queue(capacity=1)
        headers = browser_headers(queue_id, (await service.join(queue_id))["sessionToken"])
        url = f"http://{HOST}:{service.client.port}"
        guarded = {"url": url, "queue": queue_id, "paths": "/checkout", "timeout_seconds": 10}
        always_on = await service.create_queue(capacity=1, alwaysOn=True)
        entering = guarded | {"queue": always_on, "site_key": await new_site_key(service)}
        for _ in range(options.rounds):
            for name, driver in [("ASGI", asgi_driver), ("WSGI", wsgi_driver)]:
                bare = await microseconds_each(driver(headers, None), options.cached)
                cached = await microseconds_each(driver(headers, guarded), options.cached)
                without_cache = driver(headers, guarded | {"cache_size": 0})
                uncached = await microseconds_each(without_cache, options.uncached)
                newcomer = await microseconds_each(driver(headers, entering), options.uncached)
                report.add(f"{name}, cached check", cached - bare, "µs", at_most=20)
                report.add(f"{name}, uncached check", uncached - bare, "µs")
                report.add(f"{name}, newcomer at the gate", newcomer - bare, "µs")


if __name__ == "__main__":
    main(middleware, cached=(100_000, 10_000), uncached=(1_000, 100), rounds=(5, 1))
