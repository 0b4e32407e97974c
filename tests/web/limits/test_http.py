import asyncio
import re
import socket

import pytest

from tests.support.api import Api, problem_of
from tests.support.worker import raw_client, read_to_end
from waiting_room.web.fast.http_limits import MAX_PIPELINED

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
LAST = HEALTH[:-2] + b"Connection: close\r\n\r\n"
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
@pytest.mark.usefixtures("quick_limits")
async def test_a_request_that_trickles_in_is_cut_off(worker, tenant, start):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(start.replace(b"KEY", tenant.api_key.encode()))
        answer = asyncio.create_task(read_to_end(reader))
        while not (await asyncio.wait([answer], timeout=0.3))[0]:
            writer.write(b" " if start else b"")
        assert b"408 Request Timeout" in answer.result()


@pytest.mark.usefixtures("quick_limits")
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


@pytest.mark.usefixtures("quick_limits")
async def test_a_client_that_never_reads_is_dropped(worker):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(HEALTH.replace(b"/healthz", b"/openapi.json") * 200)
        await asyncio.sleep(4)
        assert (await read_to_end(reader)).count(b"HTTP/1.1 200") < 200


def chunked_join(queue_id, key):
    return (
        f"POST /queues/{queue_id}/tickets HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n"
        "X-Forwarded-For: 203.0.113.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n"
    ).encode()


async def test_trailers_have_the_limit_of_headers(worker, tenant):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(chunked_join("q0123456789abcdef", tenant.api_key) + b"X-Long: ")
        await asyncio.sleep(0.1)
        writer.write(b"a" * 70_000)
        assert b" 431 " in await read_to_end(reader)


async def test_a_trailer_is_not_taken_for_a_header(worker, tenant):
    async with Api(worker.url, tenant) as api, raw_client(worker.port) as (reader, writer):
        request = chunked_join(await api.create_queue(), tenant.api_key)
        writer.write(request + b"Authorization: Bearer junk\r\n\r\n")
        assert b" 201 " in await reader.readline()


async def test_a_long_body_is_not_counted_against_the_headers(worker):
    head = b"POST /queues HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n"
    async with raw_client(worker.port) as (reader, writer):
        writer.write(head + b" " * 1_000_000 + LAST)
        assert re.findall(rb"HTTP/1.1 (\d+)", await read_to_end(reader)) == [b"413", b"200"]


async def test_requests_sent_ahead_of_their_replies_have_a_limit(worker):
    async with raw_client(worker.port) as (reader, writer):
        writer.write(HEALTH * (MAX_PIPELINED - 1) + LAST)
        assert (await read_to_end(reader)).count(b"HTTP/1.1 200") == MAX_PIPELINED
    async with raw_client(worker.port) as (reader, writer):
        writer.write(HEALTH * 3 * MAX_PIPELINED)
        assert (await read_to_end(reader)).count(b"HTTP/1.1 200") < MAX_PIPELINED


@pytest.mark.parametrize(
    "step", ["join.join_of", "join.reply_of", "access.access_body_start", "access.access_body"]
)
async def test_a_fault_of_ours_on_a_fast_path_is_a_500(worker, tenant, monkeypatch, step):
    async with Api(worker.url, tenant) as api:
        queue_id = await api.create_queue()
        monkeypatch.setattr("waiting_room.web.fast.join.KEY_SECONDS", 60)
        ticket = await api.join(queue_id)
        monkeypatch.setattr(f"waiting_room.api.{step}", None)
        if step.startswith("join"):
            reply = await api.post(f"/queues/{queue_id}/tickets")
        else:
            reply = await api.access(ticket)
        assert problem_of(reply)[0] == 500


async def test_the_raw_client_reads_a_last_reply_after_its_own_write_fails():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with raw_client(listener.getsockname()[1]) as (reader, writer):
            with listener.accept()[0] as peer:
                writer.write(b"unread, so that closing resets")
                peer.sendall(b"last reply")
            writer.write(b"too late")
            assert await read_to_end(reader) == b"last reply"
