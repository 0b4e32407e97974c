import asyncio

import pytest

from tests.support.worker import raw_client, read_to_end

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
BODY_FOLLOWS = b" HTTP/1.1\r\nHost: a\r\nContent-Length: 5000\r\n"


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"GET /access HTTP/1.1\r\nX-Slow: ",
        b"POST /queues/q0123456789abcdef/tickets" + BODY_FOLLOWS + b"\r\n",
        b"POST /queues" + BODY_FOLLOWS + b"Authorization: Bearer KEY\r\n\r\n",
        HEALTH + b"GET /healthz HTTP/1.1\r\nX-Slow: ",
    ],
    ids=["silent", "headers", "body on the fast path", "body", "second request"],
)
async def test_a_request_that_trickles_in_is_cut_off(worker, tenant, start):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(start.replace(b"KEY", tenant.api_key.encode()))
        answer = asyncio.create_task(read_to_end(reader))
        while not (await asyncio.wait([answer], timeout=0.3))[0]:
            writer.write(b" " if start else b"")
        assert b"408 Request Timeout" in answer.result()


async def test_an_idle_connection_is_closed_without_a_word(worker):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(HEALTH)
        assert (await read_to_end(reader)).count(b"HTTP/1.1") == 1


async def test_headers_have_a_limit_above_what_cookies_need(worker):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(HEALTH[:-2] + b"Cookie: " + b"a" * 32_000 + b"\r\n\r\n")
        assert b" 200 " in await reader.readuntil(b"}")
        writer.write(HEALTH[:-2] + b"Cookie: " + b"a" * 70_000)
        assert b" 431 " in await read_to_end(reader)


async def test_a_client_that_never_reads_is_dropped(worker):
    async with raw_client(worker.port) as (reader, writer):
        writer.transport.pause_reading()
        writer.write(HEALTH.replace(b"/healthz", b"/openapi.json") * 200)
        await asyncio.sleep(4)
        writer.transport.resume_reading()
        assert (await read_to_end(reader)).count(b"HTTP/1.1 200") < 200
