"""The service, as a crowd reaches it: many requests over a few connections."""

import asyncio
import random
import ssl
import time
from typing import Any, Self

import httpx
import orjson
from websockets.asyncio.client import connect

from waiting_room.errors import SetupError

CONNECTIONS = 16
REPLY_SECONDS = 15
PATIENCE_SECONDS = 60
"""How long a request is repeated while the service is down or sheds load."""
TRY_AGAIN = (429, 502, 503, 504)

Json = dict[str, Any]


class Refused(SetupError):
    def __init__(self, status: int, problem: Json) -> None:
        super().__init__(f"The service answered {status}: {problem.get('detail')}")
        self.status = status
        self.code = problem.get("code")


class _Connections:
    """httpx's own pool looks at every waiting request for every reply, and thousands wait here."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._all = [httpx.AsyncHTTPTransport(verify=tls or False) for _ in range(CONNECTIONS)]
        self._idle = list(self._all)
        self._turns = asyncio.Semaphore(CONNECTIONS)

    async def send(self, request: httpx.Request) -> httpx.Response:
        async with self._turns, asyncio.timeout(REPLY_SECONDS):
            transport = self._idle.pop()
            try:
                reply = await transport.handle_async_request(request)
                await reply.aread()
                return reply
            finally:
                self._idle.append(transport)

    async def close(self) -> None:
        for transport in self._all:
            await transport.aclose()


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url = url.rstrip("/")
        self.key = key
        self.requests = 0
        self.repeats = 0
        """Requests that got no answer, or were told to try again."""
        self._has_answered = False
        self._tls = ssl.create_default_context() if url.startswith("https") else None
        # Apart, so that a rush of joins or polls cannot make someone miss a deadline on the site.
        self._for_line, self._for_others = _Connections(self._tls), _Connections(self._tls)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._for_line.close()
        await self._for_others.close()

    async def check_address(self) -> None:
        """Tells a wrong address, such as the console's, from a queue that is not found."""
        try:
            await self.call("GET", "/queues?limit=1")
        except Refused as refusal:
            if refusal.status == 404:
                raise SetupError(f"{self.url} is not the root of a waiting room.") from None
            raise

    async def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> Json:
        """Sends the key, unless given a token. Raises Refused, or SetupError if nothing answers."""
        headers = {"authorization": f"Bearer {token or self.key}"}
        if idempotency_key:
            headers["idempotency-key"] = idempotency_key
        request = httpx.Request(method, self.url + path, headers=headers, json=body)
        connections = self._for_line if "/tickets" in path else self._for_others
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self.requests += 1
                reply = await connections.send(request)
            except (httpx.TransportError, TimeoutError) as error:
                cause = str(error) or "no reply in time"
            else:
                self._has_answered = True
                if reply.status_code not in TRY_AGAIN:
                    return self._content_of(reply)
                cause = f"it keeps answering {reply.status_code}"
            if not self._has_answered or time.monotonic() > give_up_at:
                raise SetupError(f"Cannot reach the service at {self.url}: {cause}.")
            self.repeats += 1
            await asyncio.sleep(random.uniform(0.5, 1.5))

    def _content_of(self, reply: httpx.Response) -> Json:
        if reply.status_code == 204:
            return {}
        kind = reply.headers.get("content-type", "")
        if kind.startswith("application/problem+json"):
            raise Refused(reply.status_code, orjson.loads(reply.content))
        if not (reply.is_success and kind.startswith("application/json")):
            raise SetupError(
                f"{self.url} does not answer like a waiting room: "
                f"{reply.status_code} with {kind or 'no content type'}."
            )
        content: Json = orjson.loads(reply.content)
        return content

    def socket(self, ticket_id: str, token: str) -> connect:
        return connect(
            f"{self.url.replace('http', 'ws', 1)}/tickets/{ticket_id}/ws",
            additional_headers={"Authorization": f"Bearer {token}"},
            ssl=self._tls,
            proxy=None,
            compression=None,
            ping_interval=None,
            open_timeout=REPLY_SECONDS,
            close_timeout=1,
        )
