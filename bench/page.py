"""What a new browser costs the service until it holds a place, in joins.

Chromium opens the page of a tenant with a logo, through a relay that records what it sends. Those
very bytes are then sent over and over, on new connections, with a new idempotency key each time.
The CPU is counted until history is written, as it is for the plain joins of the same round.
"""

import asyncio
import base64
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import NamedTuple
from urllib.parse import quote

from playwright.async_api import async_playwright

from bench.compare import join_load
from bench.harness.client import HOST, Client, for_each, request_bytes
from bench.harness.processes import cost_of
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Service, program, running_service

SITE = "https://shop.example"
LOGO = (
    "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + os.urandom(10_000)).decode()
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
_HEAD = re.compile(rb"(?=(?:GET|POST) /\S* HTTP/1\.1\r\n)")
_KEY = re.compile(rb"(?i)(?<=idempotency-key: )[^\r]+")


class Sent(NamedTuple):
    connection: int
    request: bytes


@asynccontextmanager
async def recording(port: int) -> AsyncIterator[tuple[int, list[Sent]]]:
    """A relay's port, and the requests that have passed through it, in order."""
    sent: list[Sent] = []

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, name: int) -> None:
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65_536):
                writer.write(data)
                rest, *requests = _HEAD.split(data) if name else [b""]
                if rest.startswith(b"{"):  # A body that came apart from its head.
                    last = max(at for at, each in enumerate(sent) if each.connection == name)
                    sent[last] = Sent(name, sent[last].request + rest)
                sent.extend(Sent(name, request) for request in requests)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(HOST, port)
        await asyncio.gather(copy(reader, far_writer, id(writer)), copy(far_reader, writer, 0))

    with closing(await asyncio.start_server(relay, HOST, 0)) as server:
        yield server.sockets[0].getsockname()[1], sent


async def record_visit(service: Service, queue_id: str, seconds: int) -> tuple[list[Sent], int]:
    """The requests of a first visit apart from the socket, and how many more come as it waits."""
    async with recording(service.client.port) as (port, sent), async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = await browser.new_page()
        await page.goto(f"http://{HOST}:{port}/wait/{queue_id}?returnTo={quote(SITE, '')}%2Fseats")
        await page.wait_for_selector("body[data-screen=waiting]")
        before = len(sent)
        await asyncio.sleep(seconds)
        await browser.close()
    first, later = (
        [each for each in part if b"/ws HTTP" not in each.request]
        for part in (sent[:before], sent[before:])
    )
    return first, len(later)


async def replay(port: int, visit: list[Sent]) -> None:
    clients = {each.connection: Client(port) for each in visit}
    key = os.urandom(20).hex().encode()
    for connection, request in visit:
        reply = await clients[connection].exchange(_KEY.sub(key, request))
        if reply.status != (201 if request.startswith(b"POST") else 200):
            raise BenchError(f"{request.splitlines()[0]!r} answered {reply.status}")
    for client in clients.values():
        client.close()


async def page(options: Options, report: Report) -> None:
    async with running_service(without=options.without) as service:
        port = service.client.port
        await service.api("PUT", "/branding", {"name": "Harbour FC", "logo": LOGO})
        queue_id = await service.create_queue(capacity=0, allowedOrigins=[SITE])
        visit, later = await record_visit(service, queue_id, options.wait_seconds)
        for each in visit:
            progress(each.request.splitlines()[0].decode())
        report.add("requests until a place", len(visit), at_most=4)
        report.add("connections for them", len({each.connection for each in visit}))
        report.add(f"requests in the next {options.wait_seconds} s", later, at_most=0)

        joins, status = await join_load(service, options), f"/wait/{queue_id}/status"
        poll = request_bytes("GET", status)
        has_status = (await service.client.exchange(poll)).status == 200
        for number in range(options.rounds):
            progress(f"round {number + 1} of {options.rounds}")
            with cost_of(service.own, service.stores) as plain:
                joined, _ = await joins(options.seconds)
            with cost_of(service.own, service.stores) as visits:
                await for_each(range(options.visits), lambda _: replay(port, visit))
                await service.history_caught_up(queue_id)
            join, first = plain.own_seconds / joined, visits.own_seconds / options.visits
            report.add("a join", join * 1e6, "µs")
            report.add("a new browser", first * 1e6, "µs")
            report.add("a new browser, in joins", first / join, at_most=8)
            join += plain.stores_seconds / joined
            first += visits.stores_seconds / options.visits
            report.add("the same, stores included", first / join, at_most=8)
            if has_status:
                with cost_of(service.own, service.stores) as polls:
                    await for_each(range(options.visits), lambda _: service.client.exchange(poll))
                report.add("a poll with no ticket", polls.own_seconds / options.visits * 1e6, "µs")


if __name__ == "__main__":
    main(
        page,
        rounds=(5, 1),
        seconds=(3, 1),
        visits=(10_000, 1000),
        wait_seconds=(60, 3),
        without=("", ""),
    )
