"""One HTTP/2 connection for small requests, which keeps to the streams that the server allows.

The limit may fall at any moment, so streams get refused. httpx fails such a request, and its
reader waits for streams to end when the limit falls.
"""

import asyncio
import math
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast
from weakref import WeakSet

from h2 import events
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes

MAX_REPLY_BYTES = 16 * 1024
# A router may forget a quiet connection without telling either end.
MAX_IDLE_SECONDS = 300
REFUSAL_PAUSE_SECONDS = 0.05
MAX_CONNECTIONS_PER_REQUEST = 3

Headers = list[tuple[str, str]]


class NotProcessed(ConnectionError):
    """The server has not acted on the request, so another connection may carry it."""


class _Refused(Exception):
    """The server had no stream for the request, and has not acted on it."""


@dataclass
class Response:
    status: int = 0
    body: bytes = b""


@dataclass
class _Stream:
    response: Response = field(default_factory=Response)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    error: Exception | None = None


class Http2Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._h2 = H2Connection()
        self._streams: dict[int, _Stream] = {}
        self._max_streams: float = 0
        """0 until the server's settings come. Refusals lower it, and answers raise it."""
        self._changed = asyncio.Event()
        self._heard_at = time.monotonic()
        self._is_retired = False

    @property
    def is_usable(self) -> bool:
        return not self._is_retired and time.monotonic() - self._heard_at < MAX_IDLE_SECONDS

    async def request(self, headers: Headers, body: bytes) -> Response:
        """The body must fit one frame. Raises ConnectionError. The caller sets the deadline."""
        while True:
            try:
                return await self._exchange(headers, body)
            except _Refused:
                if not self._streams:
                    await asyncio.sleep(REFUSAL_PAUSE_SECONDS)

    def retire(self) -> None:
        """Takes no more requests, and closes after the last answer."""
        self._is_retired = True
        self._changed.set()
        if not self._streams:
            self._transport.abort()  # a polite close would wait for a peer that hangs

    def close(self) -> None:
        for stream_id in list(self._streams):
            self._end(stream_id, ConnectionError("the connection was lost"))
        self.retire()

    async def _exchange(self, headers: Headers, body: bytes) -> Response:
        stream, stream_id = _Stream(), 0
        try:
            while not self._is_retired and not self._has_room_for(body):
                self._changed.clear()
                await self._changed.wait()
            if self._is_retired:
                raise NotProcessed("the connection was closed")
            stream_id = self._h2.get_next_available_stream_id()
            self._h2.send_headers(stream_id, headers)
            self._h2.send_data(stream_id, body, end_stream=True)
            self._streams[stream_id] = stream
            self._transport.write(self._h2.data_to_send())
            await stream.ended.wait()
        except BaseException:
            # After a missed deadline the connection is in doubt.
            self._end(stream_id)
            self.retire()
            raise
        if stream.error:
            raise stream.error
        return stream.response

    def _has_room_for(self, body: bytes) -> bool:
        allowed = self._h2.remote_settings
        window = min(self._h2.outbound_flow_control_window, allowed.initial_window_size)
        max_streams = min(self._max_streams, allowed.max_concurrent_streams)
        return len(self._streams) < max_streams and len(body) <= window

    def _end(self, stream_id: int, error: Exception | None = None) -> None:
        if stream := self._streams.pop(stream_id, None):
            stream.error = error
            stream.ended.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._h2.initiate_connection()
        self._transport.write(self._h2.data_to_send())

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
        except (ProtocolError, ValueError):
            self.close()
        if not self._transport.is_closing():
            self._transport.write(self._h2.data_to_send())
        if self._is_retired:
            self.retire()
        self._changed.set()

    def _handle(self, event: events.Event) -> None:
        match event:
            case events.RemoteSettingsChanged(changed_settings=changed):
                if not self._max_streams or SettingCodes.MAX_CONCURRENT_STREAMS in changed:
                    self._max_streams = math.inf
            case events.ResponseReceived() if stream := self._streams.get(event.stream_id):
                stream.response.status = int(dict(event.headers)[b":status"])
            case events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if stream := self._streams.get(event.stream_id):
                    stream.response.body = (stream.response.body + event.data)[:MAX_REPLY_BYTES]
            case events.StreamEnded():
                self._end(event.stream_id)
                self._max_streams += 1
            case events.StreamReset(error_code=ErrorCodes.REFUSED_STREAM):
                self._end(event.stream_id, _Refused())
                self._max_streams = max(1, len(self._streams))
            case events.StreamReset():
                self._end(event.stream_id, ConnectionError("the stream was reset"))
            case events.ConnectionTerminated():
                for stream_id in [n for n in self._streams if n > (event.last_stream_id or 0)]:
                    self._end(stream_id, NotProcessed("the server went away"))
                self.close()


class Http2Client:
    """Keeps one usable connection to a server."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext) -> None:
        self._address, self._tls = (host, port), tls
        self._connection: Http2Connection | None = None
        self._opened: WeakSet[Http2Connection] = WeakSet()
        self._connecting: asyncio.Event | None = None

    def close(self) -> None:
        for connection in list(self._opened):
            connection.close()

    async def request(self, headers: Headers, body: bytes) -> tuple[Http2Connection, Response]:
        """Sends again only what the server is known not to have acted on."""
        for _ in range(MAX_CONNECTIONS_PER_REQUEST):
            connection = await self._connect()
            with suppress(NotProcessed):
                return connection, await connection.request(headers, body)
        raise ConnectionError("it keeps closing the connection")

    async def _connect(self) -> Http2Connection:
        # A lock would let the waiting sends on one for each turn of the event loop.
        while self._connecting is not None:
            await self._connecting.wait()
        if self._connection is not None:
            if self._connection.is_usable:
                return self._connection
            self._connection.retire()
        self._connecting = ended = asyncio.Event()
        try:
            _, self._connection = await asyncio.get_running_loop().create_connection(
                Http2Connection, *self._address, ssl=self._tls
            )
        finally:
            self._connecting = None
            ended.set()
        self._opened.add(self._connection)
        return self._connection
