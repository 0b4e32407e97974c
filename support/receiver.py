"""A loopback webhook receiver that can also hang, drop the connection and go down."""

import asyncio
import json
import time
from collections import deque
from dataclasses import dataclass, field

import httptools

HANG = "hang"
DROP = "drop"


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str = ""
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    at: float = field(default_factory=time.time)

    @property
    def json(self):
        return json.loads(self.body)


class HttpServer:
    """`handle(request)` gives a Reply, HANG or DROP."""

    def __init__(self):
        self.port = 0
        self.transports = set()
        self.hanging = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def start(self):
        """Listens on the same port as before, if it listened before."""
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self), "127.0.0.1", self.port, backlog=1024
        )
        self.port = self._server.sockets[0].getsockname()[1]

    def stop(self):
        self._server.close()
        for transport in list(self.transports):
            transport.abort()

    def accept_hanging(self):
        """Answers 200 at last."""
        while self.hanging:
            self.hanging.pop().reply(Reply(200))

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        self.stop()


class Receiver(HttpServer):
    """Gives the replies lined up by `answer`, and then `usual`."""

    def __init__(self, usual=None):
        super().__init__()
        self.usual = usual or Reply(200)
        self.received = []
        self._replies = deque()

    def answer(self, *replies):
        self._replies.extend(replies)

    def handle(self, request):
        self.received.append(request)
        return self._replies.popleft() if self._replies else self.usual


class _Connection(asyncio.Protocol):
    def __init__(self, server):
        self.server = server
        self.parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport):
        self.transport = transport
        self.server.transports.add(transport)

    def connection_lost(self, error):
        self.server.transports.discard(self.transport)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_begin(self):
        self.request = Request()

    def on_url(self, url):
        self.request.path += url.decode()

    def on_header(self, name, value):
        self.request.headers[name.decode().lower()] = value.decode()

    def on_body(self, body):
        self.request.body += body

    def on_message_complete(self):
        reply = self.server.handle(self.request)
        if reply == DROP:
            self.transport.abort()
        elif reply == HANG:
            self.server.hanging.append(self)
        else:
            self.reply(reply)

    def reply(self, reply):
        headers = {"Content-Length": len(reply.body), **reply.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.transport.write(f"HTTP/1.1 {reply.status} X\r\n{head}\r\n".encode() + reply.body)
