"""The big run's site must not hide a bad reply behind a good second try."""

import asyncio
import time
from contextlib import suppress

import pytest

from bench.big_run.generator import Plan
from bench.big_run.site import Site
from bench.harness.client import HOST
from bench.harness.report import BenchError


async def delay_of_a_check(first_status):
    """Of a shopper whose first check gets that status, and every later request a 200."""
    statuses = [first_status]

    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError):
            while await reader.readuntil(b"\r\n\r\n"):
                status = statuses.pop() if statuses else 200
                writer.write(b"HTTP/1.1 %d \r\ncontent-length: 0\r\n\r\n" % status)
        writer.close()

    async with await asyncio.start_server(answer, HOST, 0) as server:
        site = Site(Plan(server.sockets[0].getsockname()[1], "queue", "key", 1, 0, 0.1, 0, 0))
        try:
            await site._serve("token", leaves_at=time.time() + 0.5)
        finally:
            site._client.close()
    return site._seen.accesses[0][1]


@pytest.fixture(autouse=True)
def same_session(monkeypatch):
    monkeypatch.setattr("os.setsid", lambda: None)


@pytest.mark.parametrize("status", [401, 410, 500])
async def test_one_wrong_reply_ends_the_run(status):
    with pytest.raises(BenchError, match=str(status)):
        await delay_of_a_check(status)


async def test_a_503_is_waited_out_and_the_wait_counts():
    assert await delay_of_a_check(503) > 0.2
