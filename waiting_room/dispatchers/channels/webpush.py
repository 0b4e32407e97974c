"""Web Push (RFC 8030), encrypted for the browser (RFC 8291) and signed by VAPID (RFC 8292)."""

import base64
import hashlib
import re
import time
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Any

import jwt
import orjson
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from pydantic import AfterValidator, Field

from waiting_room.cache import Cache
from waiting_room.dispatchers.channel import (
    DELIVERED,
    TRANSIENT_STATUSES,
    Channel,
    Outcome,
    Verdict,
    retry_after_seconds,
)
from waiting_room.dispatchers.provider import APP_PUSHES, Account, Credentials, Provider
from waiting_room.dispatchers.push import Push
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.model.fields import Input
from waiting_room.outbound import (
    HINT,
    Outbound,
    OutboundError,
    TargetRefused,
    TargetRule,
    parse_url,
    system_resolver,
)
from waiting_room.settings import Settings

PAYLOAD_LIMIT_BYTES = 3_993
REPLY_LIMIT_BYTES = 4_096
# Apple asks for no more than one new token an hour. One may be valid for a day at most.
TOKEN_RENEWAL_SECONDS = 2 * 3600
TOKEN_SECONDS = 12 * 3600
# Visitors choose the endpoint, so any public host would let them aim our requests.
PUSH_SERVICES = re.compile(
    r"(fcm|android)\.googleapis\.com|jmt17\.google\.com|updates\.push\.services\.mozilla\.com"
    r"|([a-z0-9-]+\.)+(notify\.windows\.com|push\.apple\.com)"
)
ADVICE = {
    401: "Check `contact`, and this machine's clock.",
    403: "Check `contact`. Or the browser subscribed with another `publicKey`.",
    404: "The subscription has ended.",
    410: "The subscription has ended.",
}
_CONTACT = re.compile(r"(mailto:[\w.+-]+@|https://)([a-z0-9-]+\.)+[a-z][a-z0-9-]+(/[!-~]*)?", re.I)


def _encoded(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)


def _contact(text: str) -> str:
    if not (text.isascii() and _CONTACT.fullmatch(text)) or text.endswith(".localhost"):
        raise ValueError("must be public, such as mailto:it@shop.example or https://shop.example")
    return text


def _point(text: str) -> str:
    with suppress(ValueError):
        if len(raw := _decoded(text)) == 65:
            ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), raw)
            return _encoded(raw)
    raise ValueError("must be an uncompressed P-256 key in base64url, as the browser gives it")


def _secret(text: str) -> str:
    with suppress(ValueError):
        if len(raw := _decoded(text)) == 16:
            return _encoded(raw)
    raise ValueError("must be 16 bytes in base64url, as the browser gives it")


def _new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


class WebPushAccount(Account):
    contact: str
    public_key: str
    """A subscription's `applicationServerKey`. It stays the same until the account is deleted."""


class WebPushCredentials(Credentials):
    contact: Annotated[str, Field(max_length=255), AfterValidator(_contact)]
    """A `mailto:` or `https:` address at which a push service can reach you."""

    def public_part(self) -> dict[str, object]:
        return {"contact": self.contact}


class _WithKey(WebPushCredentials):
    private_key: str = Field(default_factory=_new_key, repr=False)

    def public_bytes(self, encoding: Encoding, form: PublicFormat) -> bytes:
        key = load_pem_private_key(self.private_key.encode(), None)
        return key.public_key().public_bytes(encoding, form)

    def public_part(self) -> dict[str, object]:
        point = self.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return super().public_part() | {"public_key": _encoded(point)}


class WebPushKeys(Input):
    p256dh: Annotated[str, AfterValidator(_point)] = Field(alias="p256dh")
    auth: Annotated[str, AfterValidator(_secret)]


class _DeviceFields(Input):
    keys: WebPushKeys | None = None
    """For `webpush`: the subscription's keys."""


def _origin_of(endpoint: str, service: Settings) -> str:
    """Raises TargetRefused for anything but a push service."""
    url = parse_url(endpoint)
    host = url.raw_host.decode()
    is_known = url.scheme == "https" and url.port is None and PUSH_SERVICES.fullmatch(host)
    if not (is_known or TargetRule(service.allow_private_targets, system_resolver).lists(host)):
        raise TargetRefused(f"is not the endpoint of a known push service; {HINT}")
    return f"{url.scheme}://{url.netloc.decode()}"


def _check_device(device: Any, service: Settings) -> str:
    try:
        _origin_of(device.token, service)
    except TargetRefused as refusal:
        raise ValueError(str(refusal)) from None
    if device.keys is None:
        raise ValueError("needs the subscription's `keys` beside it for webpush")
    return f"{device.keys.p256dh} {device.keys.auth} {device.token}"


class WebPushChannel(Channel[Push]):
    def __init__(self, account: _WithKey, settings: DispatchSettings, service: Settings) -> None:
        import webpush

        super().__init__(settings.dispatch_timeout_seconds)
        self._account, self._service = account, service
        self._public_key = account.public_part()["public_key"]
        public_pem = account.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        self._library = webpush.WebPush(account.private_key.encode(), public_pem, account.contact)
        self._subscription = webpush.types.WebPushSubscription.model_validate
        self._authorization = lru_cache(maxsize=256)(self._sign)
        resolve = Cache(system_resolver, ttl_seconds=1).get
        self._new_outbound = partial(Outbound, service.allow_private_targets, resolve)
        self._idle: list[Outbound] = []  # one for each call under way, as for webhooks

    async def send(self, message: Push) -> Outcome:
        p256dh, auth, endpoint = message.device_token.split(" ", 2)
        outbound = self._idle.pop() if self._idle else self._new_outbound()
        try:
            origin = _origin_of(endpoint, self._service)
            browser = {"endpoint": origin, "keys": {"p256dh": p256dh, "auth": auth}}
            reply = await outbound.request(
                "POST",
                endpoint,
                headers=self._headers(message, origin),
                content=self._library.get(_payload(message), self._subscription(browser)).encrypted,
                deadline_seconds=self.timeout_seconds,
                max_bytes=REPLY_LIMIT_BYTES,
            )
        except TargetRefused as refusal:
            return Outcome(Verdict.REFUSED, f"The endpoint may not be called: {refusal}.")
        except OutboundError as error:
            return Outcome(Verdict.TRANSIENT, f"No answer from the push service: {error}.")
        finally:
            self._idle.append(outbound)
        if 200 <= reply.status < 300:
            return DELIVERED
        answer = f"The push service answered {reply.status}. {ADVICE.get(reply.status, '')}".strip()
        if reply.status in TRANSIENT_STATUSES:
            pause = retry_after_seconds(reply.headers.get("Retry-After"))
            return Outcome(Verdict.TRANSIENT, answer, pause)
        return Outcome(Verdict.GONE if reply.status in (404, 410) else Verdict.REFUSED, answer)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _headers(self, push: Push, origin: str) -> dict[str, str]:
        # A phone that saves its battery holds back anything less than high.
        is_pressing = push.urgent or push.data["type"] == "turn_near"
        return {
            "authorization": self._authorization(origin, time.time() // TOKEN_RENEWAL_SECONDS),
            "content-encoding": "aes128gcm",
            "content-type": "application/octet-stream",
            "ttl": str(push.ttl_seconds),
            "urgency": "high" if is_pressing else "normal",
            "topic": hashlib.sha256(push.thread.encode()).hexdigest()[:32],
        }

    def _sign(self, origin: str, _period: float) -> str:
        """The library's own token drops the port, and takes every contact for a mailbox."""
        expiry = int(time.time()) + TOKEN_SECONDS
        claims = {"aud": origin, "exp": expiry, "sub": self._account.contact}
        token = jwt.encode(claims, self._account.private_key, "ES256")
        return f"vapid t={token}, k={self._public_key}"


def _payload(message: Push) -> bytes:
    # The fit is measured by Apple's payload, which is the larger.
    push = message.shortened_to(PAYLOAD_LIMIT_BYTES)
    alert = {"title": push.title, "body": push.body, "lang": push.language}
    return orjson.dumps(alert | {"data": push.data})


PROVIDER = Provider(
    label="Web Push",
    title="Web Push",
    about="The waiting page offers a notification in the visitor's browser.",
    credentials=WebPushCredentials,
    stored=_WithKey,
    account=WebPushAccount,
    device_fields=_DeviceFields,
    check_device=_check_device,
    sender=WebPushChannel,
    form={"contact": {"hint": "Such as mailto:it@shop.example, for the push services alone."}},
    pushes=APP_PUSHES | {"turn_near"},
    leads_to_ticket=True,
)
