"""A loopback push service that checks a request as RFC 8030 and 8292 say, and the browsers that
decrypt it (RFC 8291), with another library than the sender's."""

import base64
import json
import os
import re
import secrets
import time
from dataclasses import dataclass

import http_ece
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.receiver import HttpServer, Reply

CONTACT = {"contact": "mailto:it@shop.example"}


def encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


@dataclass
class WebPush:
    endpoint: str
    headers: dict
    claims: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class PushService(HttpServer):
    def __init__(self):
        super().__init__()
        self.received, self.replies, self._subscriptions = [], [], {}

    def subscribe(self, server_key, **fields):
        """Gives a device, as the API takes it."""
        key, auth, path = (
            ec.generate_private_key(ec.SECP256R1()),
            os.urandom(16),
            secrets.token_hex(),
        )
        self._subscriptions[f"/{path}"] = (key, auth, server_key)
        point = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": encoded(point), "auth": encoded(auth)}
        return {"platform": "webpush", "token": f"{self.url}/{path}", "keys": keys} | fields

    def handle(self, request):
        if self.replies:
            return self.replies.pop(0)
        if request.path not in self._subscriptions:
            return Reply(404)
        key, auth, server_key = self._subscriptions[request.path]
        headers = request.headers
        token, signer = re.fullmatch(r"vapid t=(\S+), ?k=(\S+)", headers["authorization"]).groups()
        if signer != server_key:
            return Reply(403)
        point = base64.urlsafe_b64decode(signer + "=")
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        try:
            claims = jwt.decode(token, public, ["ES256"], audience=self.url)
        except jwt.InvalidTokenError:
            return Reply(401)
        is_valid = (
            claims["exp"] <= time.time() + 86_400
            and re.fullmatch(r"mailto:[^:@]+@\S+|https://\S+", claims["sub"])
            and headers.get("ttl", "").isdecimal()
            and headers.get("urgency", "normal") in ("very-low", "low", "normal", "high")
            and re.fullmatch(r"[A-Za-z0-9_-]{1,32}", headers.get("topic", "none"))
            and headers.get("content-encoding") == "aes128gcm"
        )
        if not is_valid:
            return Reply(400)
        if len(request.body) > 4096:
            return Reply(413)
        text = http_ece.decrypt(request.body, private_key=key, auth_secret=auth).decode()
        self.received.append(WebPush(self.url + request.path, headers, claims, text))
        return Reply(201, headers={"Location": f"{self.url}/message"})
