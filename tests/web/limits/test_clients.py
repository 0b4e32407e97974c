"""Whatever way a client frames its requests, each reply that it reads is whole and is its own."""

import asyncio
import gzip
import http.client
import io
import logging
import re
import urllib.error
import urllib.request

import pytest

from tests.support.api import Api, eventually
from tests.support.worker import raw_client, read_to_end
from waiting_room.errors import Unavailable
from waiting_room.web.fast import http_limits

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
LAST = HEALTH[:-2] + b"Connection: close\r\n\r\n"


@pytest.fixture(autouse=True)
def no_exception_is_logged(caplog):
    yield
    records = caplog.get_records("call")
    assert [each for each in records if each.levelno >= logging.ERROR and each.exc_info] == []


@pytest.fixture
async def queue_id(worker, tenant):
    async with Api(worker.url, tenant) as api:
        return await api.create_queue()


@pytest.fixture
def request_of(tenant, queue_id):
    def build(line, *headers):
        lines = [line.replace("QUEUE", queue_id), f"Authorization: Bearer {tenant.api_key}"]
        return "\r\n".join([*lines, "Host: a", *headers, "", ""]).encode()

    return build


@pytest.fixture
def export(monkeypatch):
    """Sets the parts of the CSV. An exception among them is raised, and an event awaited."""

    def set_parts(*parts):
        async def tickets_csv(*_):
            for part in parts:
                if isinstance(part, Exception):
                    raise part
                if isinstance(part, asyncio.Event):
                    await part.wait()
                else:
                    yield part

        monkeypatch.setattr("waiting_room.api.reports.tickets_csv", tickets_csv)

    return set_parts


async def exchange(worker, data, *, half_close=False):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(data)
        if half_close:
            writer.write_eof()
        return await read_to_end(reader)


def statuses(received):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", received)]


def parsed(received):
    class Socket:
        def makefile(self, _):
            return io.BytesIO(received)

    reply = http.client.HTTPResponse(Socket())
    reply.begin()
    return reply


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("POST /queues/QUEUE/tickets HTTP/1.1", 201),
        ("POST /queues/QUEUE/tickets HTTP/1.0", 201),
        ("GET /queues/QUEUE HTTP/1.1", 200),
        ("GET /queues/QUEUE/tickets.csv HTTP/1.1", 200),
    ],
)
async def test_a_client_that_has_finished_sending_gets_its_reply(worker, request_of, line, status):
    reply = parsed(await exchange(worker, request_of(line), half_close=True))
    assert (reply.status, reply.read().endswith((b"}", b"\r\n"))) == (status, True)


async def test_a_client_that_has_finished_sending_gets_every_reply(worker, request_of):
    join = request_of("POST /queues/QUEUE/tickets HTTP/1.1")
    assert statuses(await exchange(worker, join * 3, half_close=True)) == [201] * 3
    assert statuses(await exchange(worker, join + join[:-9], half_close=True)) == [201]


@pytest.mark.parametrize(
    "first", ["POST /queues/QUEUE/tickets HTTP/1.1", "POST /queues/QUEUE/tickets? HTTP/1.1"]
)
@pytest.mark.parametrize(
    ("second", "status"),
    [
        (b"nonsense\r\n\r\n", 400),
        (b"POST /queues HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n", 400),
        (
            b"GET /x HTTP/1.1\r\nConnection: upgrade, close\r\nUpgrade: websocket\r\n\r\n",
            404,
        ),
    ],
    ids=["head", "body", "socket"],
)
async def test_a_refusal_waits_for_earlier_replies(worker, request_of, first, second, status):
    assert statuses(await exchange(worker, request_of(first) + second)) == [201, status]


@pytest.mark.parametrize(
    ("path", "cookie", "status"),
    [("/queues", "", 413), ("/nothing", "", 404), ("/queues", "a" * 3_000_000, 431)],
    ids=["large body", "no route", "large head"],
)
async def test_a_refusal_reaches_a_client_that_is_still_sending(
    worker, monkeypatch, path, cookie, status
):
    monkeypatch.setattr(http_limits, "REQUEST_SECONDS", 30)
    # urllib asks for the connection to close, and reads nothing until it has sent everything.
    request = urllib.request.Request(worker.url + path, b" " * 20_000_000, {"Cookie": cookie})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        await asyncio.to_thread(opener.open, request, timeout=30)
    with refusal.value as reply:
        assert reply.status == status


@pytest.mark.usefixtures("quick_limits")
async def test_a_request_that_was_refused_early_gets_no_second_reply(worker, request_of):
    head = request_of("POST /queues HTTP/1.1", "Content-Length: 1000000")
    assert statuses(await exchange(worker, head)) == [413]


async def test_a_body_that_was_never_asked_for_is_not_awaited(worker, request_of):
    head = request_of("POST /nothing HTTP/1.1", "Content-Length: 9", "Expect: 100-continue")
    reply = parsed(await exchange(worker, head))
    assert (reply.status, reply.will_close) == (404, True)


async def test_only_http_1_1_is_told_to_continue(worker, request_of):
    for version, expected in ("1.1", [100, 201, 200]), ("1.0", [201]):
        line = f"POST /queues/QUEUE/tickets HTTP/{version}"
        async with raw_client(worker.port) as (reader, writer):
            writer.write(request_of(line, "Content-Length: 2", "Expect: 100-continue"))
            await asyncio.sleep(0.2)
            writer.write(b"{}" + LAST)
            assert statuses(await read_to_end(reader)) == expected


@pytest.mark.parametrize("rows", [1, 300_000])
async def test_an_export_reaches_http_1_0_with_its_length(worker, request_of, export, rows):
    export("id\r\n", "é\r\n" * rows)
    received = await exchange(worker, request_of("GET /queues/QUEUE/tickets.csv HTTP/1.0"))
    assert received.partition(b"\r\n\r\n")[2].decode() == "id\r\n" + "é\r\n" * rows
    assert parsed(received).length == 4 + 4 * rows


async def test_an_export_that_fails_midway_is_never_taken_for_whole(worker, request_of, export):
    export("id\r\n", "a\r\n", Unavailable("Postgres went away."))
    line = "GET /queues/QUEUE/tickets.csv HTTP/"
    assert parsed(await exchange(worker, request_of(line + "1.0"))).status == 503
    with pytest.raises(http.client.IncompleteRead):
        parsed(await exchange(worker, request_of(line + "1.1") + HEALTH)).read()


async def test_head_does_not_run_the_export(worker, request_of, export):
    export(asyncio.Event())
    received = await exchange(worker, request_of("HEAD /queues/QUEUE/tickets.csv HTTP/1.1") + LAST)
    assert statuses(received) == [200, 200]


@pytest.mark.usefixtures("quick_limits")
async def test_an_export_that_is_read_slowly_is_not_cut_off(worker, request_of, export):
    export(*["a" * 100_000] * 400)
    async with raw_client(worker.port) as (reader, writer):
        writer.write(request_of("GET /queues/QUEUE/tickets.csv HTTP/1.1", "Connection: close"))
        for _ in range(35):
            await reader.readexactly(1_000_000)
            await asyncio.sleep(0.1)
        assert (await read_to_end(reader)).endswith(b"a\r\n0\r\n\r\n")


async def test_an_export_stops_when_its_client_leaves(worker, request_of, monkeypatch):
    stopped = asyncio.Event()

    async def endless(*_):
        try:
            while True:
                yield "a"
                await asyncio.sleep(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr("waiting_room.api.reports.tickets_csv", endless)
    async with raw_client(worker.port) as (reader, writer):
        writer.write(request_of("GET /queues/QUEUE/tickets.csv HTTP/1.1") + HEALTH)
        await reader.readline()
    await eventually(stopped.is_set, 10)


@pytest.mark.parametrize(
    ("accepted", "is_gzipped"),
    [
        ("gzip, deflate, br", True),
        ("br;q=1.0, GZIP ; q=0.5", True),
        ("gzip;q=0", False),
        ("identity, gzip; q=0.000", False),
        ("not-gzip", False),
        ("", False),
    ],
)
async def test_the_page_is_compressed_only_if_accepted(worker, request_of, accepted, is_gzipped):
    request = request_of("GET /wait/QUEUE HTTP/1.0", f"Accept-Encoding: {accepted}")
    body = parsed(await exchange(worker, request)).read()
    assert (gzip.decompress(body) if is_gzipped else body).lower().startswith(b"<!doctype html>")
