"""The Apple Push Notification service."""

import asyncio
import json
import re
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from weakref import WeakSet

import jwt
from pydantic import BaseModel, HttpUrl, ValidationError

from waiting_room.dispatchers.channel import (
    DELIVERED,
    TRANSIENT_STATUSES,
    Channel,
    Outcome,
    Verdict,
)
from waiting_room.dispatchers.channels.credentials import ApnsCredentials
from waiting_room.dispatchers.channels.http2 import Headers, Http2Connection, NotProcessed, Response
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings

PRODUCTION_URL = HttpUrl("https://api.push.apple.com")
SANDBOX_URL = HttpUrl("https://api.development.push.apple.com")
PAYLOAD_LIMIT_BYTES = 4_096
# Apple refuses a token that is an hour old, and a team that signs one more often than every 20 min.
TOKEN_SECONDS = 30 * 60
MAX_CONNECTIONS_PER_ATTEMPT = 3
OUTAGE_PAUSE_SECONDS = 900

_HEX = re.compile(r"[0-9a-fA-F]+")
CURED_BY_RECONNECTING = ("ExpiredProviderToken", "IdleTimeout")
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


class _Rejection(BaseModel):
    reason: str = ""
    timestamp: int | None = None


class ApnsChannel(Channel[Push]):
    """Blocks while it is made, so make it in a thread."""

    def __init__(self, credentials: ApnsCredentials, settings: DispatchSettings) -> None:
        super().__init__(settings.dispatch_timeout_seconds)
        self._credentials = credentials
        self._url = settings.apns_url or (SANDBOX_URL if credentials.sandbox else PRODUCTION_URL)
        self._tls = ssl.create_default_context(cafile=settings.apns_ca_file)
        self._tls.set_alpn_protocols(["h2"])
        self._token: str | None = None
        self._signed_at = 0
        self._connection: Http2Connection | None = None
        self._opened: WeakSet[Http2Connection] = WeakSet()
        self._connecting: asyncio.Event | None = None

    async def send(self, message: Push) -> Outcome:
        # The token becomes part of the request's path.
        if not _HEX.fullmatch(message.device_token):
            return Outcome(Verdict.REFUSED, "An APNs device token is hexadecimal. This one is not.")
        push, token = message.shortened_to(PAYLOAD_LIMIT_BYTES), self._provider_token()
        body = json.dumps(push.apple_payload(), ensure_ascii=False).encode()
        try:
            connection, response = await self._post(self._headers(push, token), body)
        except OSError as error:
            return Outcome(Verdict.TRANSIENT, f"No answer from APNs: {str(error) or 'it hung up'}.")
        if response.status == 200:
            return DELIVERED
        rejection = _Rejection()
        with suppress(ValidationError):
            rejection = _Rejection.model_validate_json(response.body)
        if rejection.reason == "ExpiredProviderToken" and token is self._token:
            self._token = None
        if rejection.reason in CURED_BY_RECONNECTING:
            connection.retire()
        return _classify(response.status, rejection, push)

    async def close(self) -> None:
        for connection in list(self._opened):
            connection.close()

    async def _post(self, headers: Headers, body: bytes) -> tuple[Http2Connection, Response]:
        """Sends again only what APNs is known not to have acted on."""
        for _ in range(MAX_CONNECTIONS_PER_ATTEMPT):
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
        host, port = (self._url.host or "").strip("[]"), self._url.port or 443
        self._connecting = ended = asyncio.Event()
        try:
            _, self._connection = await asyncio.get_running_loop().create_connection(
                Http2Connection, host, port, ssl=self._tls
            )
        finally:
            self._connecting = None
            ended.set()
        self._opened.add(self._connection)
        return self._connection

    def _provider_token(self) -> str:
        if self._token is None or abs(time.time() - self._signed_at) >= TOKEN_SECONDS:
            account, self._signed_at = self._credentials, int(time.time())
            claims = {"iss": account.team_id, "iat": self._signed_at}
            self._token = jwt.encode(claims, account.key, "ES256", {"kid": account.key_id})
        return self._token

    def _headers(self, push: Push, token: str) -> Headers:
        return [
            (":method", "POST"),
            (":scheme", "https"),
            (":authority", self._url.host or ""),
            (":path", f"/3/device/{push.device_token}"),
            ("authorization", f"bearer {token}"),
            ("apns-id", push.id),
            ("apns-topic", self._credentials.topic),
            ("apns-push-type", "alert"),
            ("apns-priority", "10" if push.urgent else "5"),
            ("apns-expiration", str(int(push.expires_at.timestamp()))),
            ("apns-collapse-id", push.thread),
        ]


def _classify(status: int, rejection: _Rejection, push: Push) -> Outcome:
    reason = rejection.reason
    answer = f"APNs answered {status} {reason}. {ADVICE.get(reason, '')}".rstrip()
    if status == 410:
        since = rejection.timestamp and datetime.fromtimestamp(rejection.timestamp / 1000, UTC)
        return Outcome(Verdict.GONE, answer, gone_since=since or None)
    if reason not in CURED_BY_RECONNECTING and status not in TRANSIENT_STATUSES:
        return Outcome(Verdict.REFUSED, answer)
    # Apple asks for a long pause after an outage, which an admission would not outlive.
    patient = status >= 500 and not push.urgent
    return Outcome(Verdict.TRANSIENT, answer, OUTAGE_PAUSE_SECONDS if patient else 0)
