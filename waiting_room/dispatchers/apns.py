"""The Apple Push Notification service, through aioapns."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from aioapns import APNs, NotificationRequest, PushType
from aioapns.common import NotificationResult
from aioapns.connection import APNsTLSClientProtocol, JWTAuthorizationHeaderProvider
from aioapns.exceptions import MaxAttemptsExceeded

from waiting_room.dispatchers.channel import (
    DELIVERED,
    TRANSIENT_STATUSES,
    Channel,
    Outcome,
    Verdict,
)
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.notifications.credentials import ApnsCredentials

PAYLOAD_LIMIT_BYTES = 4_096
# aioapns fails a send that overflows the 64 KiB HTTP/2 window, which a server may leave half spent.
UNANSWERED_LIMIT_BYTES = 30_000
# aioapns leaks an entry for each success, and a piece of its receive window for each refusal.
SENDS_PER_CLIENT = 20_000
REFUSALS_PER_CLIENT = 300
OUTAGE_PAUSE_SECONDS = 900

_HEX = re.compile(r"[0-9a-fA-F]+")
ADVICE = {
    "Unregistered": "The app was removed, or has a new token.",
    "ExpiredToken": "The app has a new token.",
    "BadDeviceToken": "Check `sandbox`: a development build's token works only there.",
    "DeviceTokenNotForTopic": "Check `topic`: it must be the bundle id of the token's app.",
    "TopicDisallowed": "Check `topic`: the key's team must own that bundle id.",
    "InvalidProviderToken": "Check `key`, `keyId` and `teamId`, and that the key is not revoked.",
    "BadEnvironmentKeyInToken": "Check `sandbox`: the key belongs to the other environment.",
    "ExpiredProviderToken": "Check this machine's clock. The next attempt signs in again.",
}


@dataclass
class _Client:
    apns: APNs
    in_flight: int = 0
    sends: int = 0
    refusals: int = 0


class ApnsChannel(Channel[Push]):
    """Blocks while it is made, so make it in a thread."""

    def __init__(self, credentials: ApnsCredentials, settings: DispatchSettings) -> None:
        super().__init__(settings.dispatch_timeout_seconds)
        self._credentials = credentials
        self._url = settings.apns_url
        self._tls = ssl.create_default_context(cafile=settings.apns_ca_file)
        self._tls.set_alpn_protocols(["h2"])
        self._signer = self._new_signer()
        self._client: _Client | None = None
        self._unanswered_bytes = 0
        self._next_in_line = asyncio.Lock()
        self._answered = asyncio.Event()

    async def send(self, message: Push) -> Outcome:
        # The library puts the token into the request's path unescaped.
        if not _HEX.fullmatch(message.device_token):
            return Outcome(Verdict.REFUSED, "An APNs device token is hexadecimal. This one is not.")
        push = message.shortened_to(PAYLOAD_LIMIT_BYTES)
        request = NotificationRequest(
            push.device_token,
            push.apple_payload(),
            notification_id=push.id,
            time_to_live=push.ttl_seconds,
            priority=10 if push.urgent else 5,
            collapse_key=push.thread,
            push_type=PushType.ALERT,
        )
        try:
            async with self._room_for(push.size_bytes()):
                result = await self._exchange(request)
        except MaxAttemptsExceeded:
            return Outcome(Verdict.TRANSIENT, "The connection to APNs failed or was lost.")
        return self._classify(result, push)

    async def close(self) -> None:
        if self._client is not None:
            self._client.apns.pool.close()

    @asynccontextmanager
    async def _room_for(self, size_bytes: int) -> AsyncIterator[None]:
        async with self._next_in_line:
            while self._unanswered_bytes + size_bytes > UNANSWERED_LIMIT_BYTES:
                self._answered.clear()
                await self._answered.wait()
        self._unanswered_bytes += size_bytes
        try:
            yield
        finally:
            self._unanswered_bytes -= size_bytes
            self._answered.set()

    async def _exchange(self, request: NotificationRequest) -> NotificationResult:
        """A client that is worn or in doubt takes no new sends, and closes after its last."""
        client = self._client = self._client or _Client(self._connect())
        client.in_flight += 1
        client.sends += 1
        healthy = False
        try:
            result = await client.apns.pool.send_notification(request)
            client.refusals += not result.is_successful
            healthy = result.description not in ("ExpiredProviderToken", "IdleTimeout")
            return result
        finally:
            client.in_flight -= 1
            worn = client.sends >= SENDS_PER_CLIENT or client.refusals >= REFUSALS_PER_CLIENT
            if self._client is client and (worn or not healthy):
                self._client = None
            if self._client is not client and not client.in_flight:
                client.apns.pool.close()

    def _new_signer(self) -> JWTAuthorizationHeaderProvider:
        credentials = self._credentials
        return JWTAuthorizationHeaderProvider(
            credentials.key, credentials.key_id, credentials.team_id
        )

    def _connect(self) -> APNs:
        credentials, url, signer = self._credentials, self._url, self._signer
        apns = APNs(
            key=credentials.key,
            key_id=credentials.key_id,
            team_id=credentials.team_id,
            topic=credentials.topic,
            use_sandbox=credentials.sandbox,
            ssl_context=self._tls,
            max_connection_attempts=1,  # more would resend without telling us
        )

        class Connection(APNsTLSClientProtocol):
            APNS_SERVER = (
                (url.host or "").strip("[]") if url else apns.pool.protocol_class.APNS_SERVER
            )
            APNS_PORT = url.port if url and url.port else 443
            INACTIVITY_TIME = 300

            def __init__(self, *arguments: Any) -> None:
                super().__init__(*arguments)
                self.auth_provider = signer  # Apple refuses a team that signs new tokens often

            async def send_notification(self, request: NotificationRequest) -> NotificationResult:
                # A cancelled send would crash the connection's clean-up and strand the others.
                sending = asyncio.create_task(super().send_notification(request))
                sending.add_done_callback(lambda task: task.cancelled() or task.exception())
                return await asyncio.shield(sending)

            def close(self) -> None:
                if self.transport is not None:
                    self.transport.abort()  # a polite close would wait for a peer that hangs

        apns.pool.protocol_class = Connection
        return apns

    def _classify(self, result: NotificationResult, push: Push) -> Outcome:
        if result.is_successful:
            return DELIVERED
        status, reason = int(result.status), result.description or ""
        answer = f"APNs answered {status} {reason}. {ADVICE.get(reason, '')}".rstrip()
        if status == 410:
            since = result.timestamp and datetime.fromtimestamp(result.timestamp / 1000, UTC)
            return Outcome(Verdict.GONE, answer, gone_since=since or None)
        if reason == "ExpiredProviderToken":
            self._signer = self._new_signer()
        elif reason != "IdleTimeout" and status not in TRANSIENT_STATUSES:
            return Outcome(Verdict.REFUSED, answer)
        # Apple asks for a long pause after an outage, which an admission would not outlive.
        patient = status >= 500 and not push.urgent
        return Outcome(Verdict.TRANSIENT, answer, OUTAGE_PAUSE_SECONDS if patient else 0)
