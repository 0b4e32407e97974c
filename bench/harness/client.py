"""A lean HTTP client. httpx would need more CPU than the server that it measures."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple, TypeVar, cast

import httptools
import orjson

from bench.harness.report import BenchError

HOST = "127.0.0.1"
CONNECTIONS = 64
REPLY_SECONDS = 60
RETRY_SECONDS = 0.25
# Below any server's own limit, so that it never closes a connection as we use it.
KEEP_ALIVE_SECONDS = 2

Json = dict[str, Any]
Item = TypeVar("Item")


class Reply(NamedTuple):
    status: int
    body: bytes


def request_bytes(
    method: str, path: str, token: str = "", body: object = None, headers: str = ""
) -> bytes:
    """`headers` are whole lines, each ending in CRLF."""
    content = b"" if body is None else orjson.dumps(body)
    if token:
        headers += f"Authorization: Bearer {token}\r\n"
    if content:
        headers += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{method} {path} HTTP/1.1\r\nHost: {HOST}\r\n{headers}\r\n".encode() + content


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.used_at = 0.0
        self._parser = httptools.HttpResponseParser(cast(Any, self))
        self._body = b""
        self._reply: asyncio.Future[Reply] | None = None

    def send(self, request: bytes) -> asyncio.Future[Reply]:
        self._body, self._reply = b"", asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self._reply

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        if not self._parser.should_keep_alive():
            self.transport.close()
        if self._reply and not self._reply.done():
            self._reply.set_result(Reply(self._parser.get_status_code(), self._body))

    def connection_lost(self, error: Exception | None) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError("the server closed the connection"))


class Client:
    def __init__(self, port: int, connections: int = CONNECTIONS) -> None:
        self.port = port
        self._idle: list[_Connection] = []
        self._turns = asyncio.Semaphore(connections)

    async def send(
        self, method: str, path: str, token: str = "", body: object = None, *, headers: str = ""
    ) -> Reply:
        """Raises OSError if no reply comes."""
        async with self._turns, asyncio.timeout(REPLY_SECONDS):
            return await self.exchange(request_bytes(method, path, token, body, headers))

    async def exchange(self, request: bytes) -> Reply:
        """The deadline, and the limit on connections, are the caller's."""
        connection = await self._connection()
        try:
            reply = await connection.send(request)
        except BaseException:
            connection.transport.abort()
            raise
        connection.used_at = time.monotonic()
        self._idle.append(connection)
        return reply

    async def call(
        self, method: str, path: str, token: str = "", body: object = None, *, headers: str = ""
    ) -> Json:
        """The JSON of a success. Waits out a 503, as clients must; anything else ends the run."""
        for _ in range(int(REPLY_SECONDS / RETRY_SECONDS)):
            reply = await self.send(method, path, token, body, headers=headers)
            if reply.status != 503:
                break
            await asyncio.sleep(RETRY_SECONDS)
        if reply.status >= 300:
            raise BenchError(f"{method} {path} answered {reply.status}: {reply.body.decode()}")
        return cast(Json, orjson.loads(reply.body or b"{}"))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.close()

    async def _connection(self) -> _Connection:
        while self._idle:
            connection = self._idle.pop()
            is_recent = time.monotonic() - connection.used_at < KEEP_ALIVE_SECONDS
            if is_recent and not connection.transport.is_closing():
                return connection
            connection.transport.close()
        return (await asyncio.get_running_loop().create_connection(_Connection, HOST, self.port))[1]


async def for_each(
    items: Iterable[Item], action: Callable[[Item], Awaitable[object]], at_once: int = CONNECTIONS
) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await action(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
