"""Firebase Cloud Messaging, through firebase-admin."""

import asyncio
import time
import uuid
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import firebase_admin
import google.auth.credentials
import google.auth.exceptions
import google.auth.transport.requests
import httpx
from firebase_admin import exceptions, messaging
from google.oauth2 import service_account

from waiting_room.dispatchers.channel import (
    DELIVERED,
    TRANSIENT_STATUSES,
    Channel,
    Outcome,
    Verdict,
    retry_after_seconds,
)
from waiting_room.dispatchers.channels.credentials import FcmCredentials
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.outbound import tls_context

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
# FCM allows 4,096 bytes, and adds keys of its own to what it hands to Apple.
PAYLOAD_LIMIT_BYTES = 3_600
MAX_TTL_SECONDS = 28 * 86_400
QUOTA_PAUSE_SECONDS = 60
SIGN_IN_PAUSE_SECONDS = 1

REFUSALS: dict[type[Exception], str] = {
    messaging.SenderIdMismatchError: "The token belongs to another Firebase project.",
    messaging.ThirdPartyAuthError: "Apple refused the APNs key kept in the Firebase project.",
    exceptions.InvalidArgumentError: "The token is not an FCM registration token.",
    exceptions.PermissionDeniedError: "Enable the FCM API and let the service account use it.",
    exceptions.NotFoundError: "Check that the service account's project still exists.",
}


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


class FcmChannel(Channel[Push]):
    """Blocks while it is made, so make it in a thread."""

    def __init__(self, credentials: FcmCredentials, settings: DispatchSettings) -> None:
        super().__init__(settings.dispatch_timeout_seconds)
        account = credentials.service_account
        self._account: Any = service_account.Credentials.from_service_account_info(  # type: ignore[no-untyped-call]
            {
                "client_email": account.client_email,
                "private_key": account.private_key,
                "token_uri": str(settings.fcm_token_url),
            },
            scopes=[SCOPE],
        )
        self._token: Any = _HeldToken()  # type: ignore[no-untyped-call]
        self._signing_in: asyncio.Task[Outcome | None] | None = None
        self._sign_in_again_at = 0.0
        self._ended_sends = 0
        options = {"projectId": account.project_id, "httpTimeout": self.timeout_seconds}
        self._app = firebase_admin.initialize_app(self._token, options, name=uuid.uuid4().hex)  # type: ignore[no-untyped-call]

        # The library has no options for these three. Its own retries ignore Retry-After and never
        # release the connections of the replies that they discard.
        self._service: Any = messaging._get_messaging_service(self._app)
        path = urlsplit(self._service._fcm_url).path
        self._service._fcm_url = urljoin(str(settings.fcm_url), path)
        self._service._async_client._retry_config.retries_left = 0
        self._transports: dict[str, Any] = dict(self._service._async_client._mounts)
        self._transports["http://"]._wrapped_transport = _PoolPerRequest()

    async def send(self, message: Push) -> Outcome:
        if not self._account.valid and (failure := await self._sign_in()):
            return failure
        encoded = _encode(message.shortened_to(PAYLOAD_LIMIT_BYTES))
        ended_before = self._ended_sends
        try:
            batch = await messaging.send_each_async([encoded], app=self._app)
        except exceptions.FirebaseError as error:
            return self._classify(error)
        except asyncio.CancelledError:
            # Nothing came back for any send. The pool would go on using that HTTP/2 connection.
            if self._ended_sends == ended_before:
                await self._transports["https://"].aclose()
            raise
        self._ended_sends += 1
        refusal = batch.responses[0].exception
        return DELIVERED if refusal is None else self._classify(refusal)

    async def close(self) -> None:
        await self._service._async_client.aclose()
        await asyncio.to_thread(firebase_admin.delete_app, self._app)

    async def _sign_in(self) -> Outcome | None:
        """All sends share one request for a token and, for a moment, its failure."""
        task = self._signing_in
        if task is None or (task.done() and time.monotonic() >= self._sign_in_again_at):
            task = self._signing_in = asyncio.create_task(asyncio.to_thread(self._fetch_token))
        return await asyncio.shield(task)

    def _fetch_token(self) -> Outcome | None:
        request = google.auth.transport.requests.Request()
        try:
            self._account.refresh(partial(request, timeout=self.timeout_seconds))
        except google.auth.exceptions.GoogleAuthError as error:
            # Only an OAuth error document is Google's refusal. A proxy's page is an outage.
            if not error.retryable and isinstance(error.args[-1], dict):
                advice = "The key may be deleted or disabled: save a new one."
                detail = f"Google refused the service account ({error.args[0]}). {advice}"
                return Outcome(Verdict.REFUSED, detail)
            return Outcome(Verdict.TRANSIENT, f"Could not sign in to Google: {error.args[0]}")
        finally:
            self._sign_in_again_at = time.monotonic() + SIGN_IN_PAUSE_SECONDS
        self._token.token = self._account.token
        return None

    def _classify(self, error: exceptions.FirebaseError) -> Outcome:
        reply = error.http_response
        if reply is None:
            return Outcome(Verdict.TRANSIENT, f"No answer from FCM: {error.cause!r}")
        answer = f"FCM answered {reply.status_code} {error.code} ({error})."
        if isinstance(error, messaging.UnregisteredError):
            return Outcome(Verdict.GONE, f"{answer} The app was removed, or has a new token.")
        if advice := REFUSALS.get(type(error)):
            return Outcome(Verdict.REFUSED, f"{answer} {advice}")
        if reply.status_code == 401:
            self._account.token = None
            return Outcome(Verdict.TRANSIENT, f"{answer} The next attempt signs in again.")
        if reply.status_code not in TRANSIENT_STATUSES:
            return Outcome(Verdict.REFUSED, answer)
        asked = retry_after_seconds(reply.headers.get("Retry-After"))
        least = QUOTA_PAUSE_SECONDS if reply.status_code == 429 else 0
        return Outcome(Verdict.TRANSIENT, answer, max(asked, least))


def _encode(push: Push) -> Any:
    library: Any = messaging  # its message classes carry no annotations
    message = library.Message(
        data=push.data,
        notification=library.Notification(title=push.title, body=push.body),
        android=library.AndroidConfig(
            priority="high" if push.urgent else "normal",
            ttl=min(push.ttl_seconds, MAX_TTL_SECONDS),
            notification=library.AndroidNotification(
                tag=push.thread, sound="default", channel_id=push.android_channel_id
            ),
        ),
        apns=library.APNSConfig(
            headers={
                "apns-push-type": "alert",
                "apns-priority": "10" if push.urgent else "5",
                "apns-expiration": str(int(push.expires_at.timestamp())),
                "apns-collapse-id": push.thread,
            },
            payload=library.APNSPayload(
                library.Aps(
                    sound="default", custom_data={"interruption-level": push.interruption_level}
                )
            ),
        ),
    )
    # Apps register tokens. The constructor warns that it prefers `fid`, a different identifier.
    message.token = push.device_token
    return message
