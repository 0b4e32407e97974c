"""Stands between a site and the real service, to count the site's calls and to disturb them."""

import json
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler

from tests.integrations.servers import serving
from tests.support.stores import free_port

PREFIX = "/line"
"""The relay also serves the waiting room under this path, as a shared host would."""


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes
    cookies: list
    path: str

    def amend(self, **members):
        self.body = json.dumps(json.loads(self.body) | members).encode()


class Relay:
    def __init__(self, service_url):
        self.service_address = service_url.removeprefix("http://")
        self.flowing = threading.Event()
        self._port = free_port()
        self._listening = ExitStack()
        self._handler = type("Handler", (_Handler,), {"relay": self})
        self.reset()

    def reset(self):
        self.calls = []
        self.status_calls = []
        """Apart from the other calls, since the clock decides when a site makes them."""
        self.heard = []
        """The headers of each of `calls`."""
        self.alter = lambda reply: None
        self.flowing.set()

    def __enter__(self):
        self.url = self._listening.enter_context(serving(self._handler, self._port))
        self.is_up = True
        return self

    def __exit__(self, *_):
        self.is_up = False
        self._listening.close()

    def allow_caching(self, seconds=600):
        """Longer than the service ever allows, so that no test depends on the machine's speed."""
        self.alter = lambda reply: reply.headers.update({"cache-control": f"max-age={seconds}"})

    def answer(self, status, body, headers=None, *, to=""):
        """Replaces the reply to each call whose path has `to` in it."""

        def replace(reply):
            if to in reply.path:
                reply.status, reply.body = status, body
                reply.headers, reply.cookies = dict(headers or {}), []

        self.alter = replace

    @contextmanager
    def down(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @contextmanager
    def hanging(self):
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.relay.is_up:
            # A spare connection, which Node opens after a timeout, outlives the listener.
            return
        if self.path.endswith("/status"):
            self.relay.status_calls.append(self.path)
        else:
            self.relay.heard.append({name.lower(): value for name, value in self.headers.items()})
            self.relay.calls.append(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.relay.flowing.wait(60)
        service = HTTPConnection(self.relay.service_address, timeout=30)
        path = self.path.removeprefix(PREFIX)
        service.request(self.command, path, body or None, dict(self.headers))
        response = service.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()}
        headers.pop("set-cookie", None)
        cookies = response.headers.get_all("set-cookie", [])
        reply = Reply(response.status, headers, response.read(), cookies, path)
        service.close()

        self.relay.alter(reply)
        self.send_response_only(reply.status)
        framing = {"content-length": len(reply.body), "connection": "close"}
        for name, value in (reply.headers | framing).items():
            self.send_header(name, value)
        for cookie in reply.cookies:
            self.send_header("set-cookie", cookie)
        self.end_headers()
        self.wfile.write(reply.body)

    do_POST = do_GET
