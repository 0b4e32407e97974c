"""Every use of a private name of firebase-admin, whose version is capped for that reason."""

import uuid
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import firebase_admin
import google.auth.credentials
import httpx
from firebase_admin import messaging

from waiting_room.outbound import tls_context


class _HeldToken(google.auth.credentials.Credentials):
    """The access token as firebase-admin sees it: never refreshed on the event loop.

    Given the service account itself, the library blocks the loop to refresh it after every 401,
    and calls a Google address that no setting overrides.
    """

    def refresh(self, request: object) -> None:
        pass


class _PoolPerRequest(httpx.AsyncBaseTransport):
    """For plain HTTP, as to an egress proxy, where each request under way needs a connection.

    Past 20 connections, a shared pool closes each after one use and takes most of the processor.
    """

    def __init__(self) -> None:
        self._new_pool = partial(httpx.AsyncHTTPTransport, verify=tls_context())
        self._idle: list[httpx.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        pool = self._idle.pop() if self._idle else self._new_pool()
        try:
            response = await pool.handle_async_request(request)
            await response.aread()
            return response
        finally:
            self._idle.append(pool)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


class Firebase:
    """An app of the library, which sends with whatever `access.token` holds."""

    def __init__(self, project_id: str, origin: str, timeout_seconds: float) -> None:
        self.access: Any = _HeldToken()  # type: ignore[no-untyped-call]
        options = {"projectId": project_id, "httpTimeout": timeout_seconds}
        self.app = firebase_admin.initialize_app(self.access, options, name=uuid.uuid4().hex)  # type: ignore[no-untyped-call]

        # The library has no options for these three. Its own retries ignore Retry-After and never
        # release the connections of the replies that they discard.
        service: Any = messaging._get_messaging_service(self.app)
        service._fcm_url = urljoin(origin, urlsplit(service._fcm_url).path)
        self.client = service._async_client
        self.client._retry_config.retries_left = 0
        transports = dict(self.client._mounts)
        transports["http://"]._wrapped_transport = _PoolPerRequest()
        self.https: httpx.AsyncBaseTransport = transports["https://"]
