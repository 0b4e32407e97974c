"""Sends a reply whose length is not known at first, so that half is never taken for the whole."""

import asyncio
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import IO

import structlog
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from waiting_room.errors import Problem, Unavailable

log = structlog.get_logger(__name__)

MAX_IN_MEMORY_BYTES = 1024 * 1024
PART_BYTES = 64 * 1024


async def send_stream(
    response: StreamingResponse, scope: Scope, receive: Receive, send: Send
) -> None:
    if scope["method"] == "HEAD":
        start = {"status": response.status_code, "headers": response.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body"})
    elif scope["http_version"] == "1.1":
        try:
            await response(scope, receive, send)
        except Problem as problem:
            # The server closes the connection, and the client misses the last chunk.
            log.warning("download_broken_off", cause=problem.detail)
    else:
        # HTTP/1.0 has no chunks, and there a broken connection looks like the body's end.
        with SpooledTemporaryFile(MAX_IN_MEMORY_BYTES) as spool:
            await _fill(spool, response)
            response.headers["content-length"] = str(spool.tell())
            response.body_iterator = _parts_of(spool)
            await response(scope, receive, send)


async def _fill(spool: IO[bytes], response: StreamingResponse) -> None:
    async for part in response.body_iterator:
        try:
            await asyncio.to_thread(spool.write, part.encode() if isinstance(part, str) else part)
        except OSError as error:
            log.warning("download_not_spooled", cause=error.strerror)
            raise Unavailable("There is no room to prepare this file. Use HTTP/1.1.") from None


async def _parts_of(spool: IO[bytes]) -> AsyncIterator[bytes]:
    spool.seek(0)
    while part := await asyncio.to_thread(spool.read, PART_BYTES):
        yield part
