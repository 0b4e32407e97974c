"""Loopback stand-ins for FCM and APNs, which the real channels talk to.

Each checks the sender's signature as the provider would, keeps what it was sent in `received`,
and accepts it unless `answer(token, ...)` lined up other replies for that device.
"""

import asyncio
import datetime
import ipaddress
import json
import ssl
import tempfile
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs

import h2.config
import h2.connection
import h2.errors
import h2.events
import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hyperframe.frame import SettingsFrame

from support.receiver import DROP, HANG, HttpServer, Reply, Request

RESET = "reset"
GO_AWAY = "go away"
PROJECT = "demo-project"
MAX_STREAMS = 1000


def pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


@cache
def google_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@cache
def apple_key():
    return ec.generate_private_key(ec.SECP256R1())


def fcm_credentials(**changes):
    """The body of `PUT /push/fcm`, around a file in the shape that Google's console gives."""
    account = {
        "type": "service_account",
        "project_id": PROJECT,
        "private_key_id": "0123456789abcdef",
        "private_key": pem(google_key()),
        "client_email": f"sender@{PROJECT}.iam.gserviceaccount.com",
        "client_id": "1234567890",
        "token_uri": "http://127.0.0.1:1/never-called",
        "universe_domain": "googleapis.com",
    }
    return {"serviceAccount": account | changes}


def apns_credentials(**changes):
    """The body of `PUT /push/apns`."""
    body = {"keyId": "KEY1234567", "teamId": "TEAM123456", "topic": "com.example.tickets"}
    return {"key": pem(apple_key()), **body, **changes}


def fcm_error(status, name, fcm_code=None, headers=None):
    error = {"code": status, "status": name, "message": f"Simulated {fcm_code or name}"}
    if fcm_code:
        kind = "type.googleapis.com/google.firebase.fcm.v1.FcmError"
        error["details"] = [{"@type": kind, "errorCode": fcm_code}]
    return Reply(status, json.dumps({"error": error}).encode(), headers or {})


def apns_error(status, reason, **members):
    return Reply(status, json.dumps({"reason": reason, **members}).encode())


@dataclass
class Pushed:
    token: str
    title: str
    body: str
    data: dict
    payload: dict
    headers: dict
    size: int
    at: float = field(default_factory=time.time)


class Provider:
    def __init__(self):
        super().__init__()
        self.received = []
        self._replies = defaultdict(deque)

    def answer(self, token, *replies):
        self._replies[token].extend(replies)

    def sent_to(self, token):
        return [pushed for pushed in self.received if pushed.token == token]

    def take(self, pushed, success):
        self.received.append(pushed)
        waiting = self._replies.get(pushed.token)
        return waiting.popleft() if waiting else success


class Fcm(Provider, HttpServer):
    def __init__(self):
        super().__init__()
        self.sign_ins = 0
        self.sign_in_replies = deque()

    @property
    def settings(self):
        return {"fcm_url": self.url, "fcm_token_url": f"{self.url}/token"}

    def handle(self, request):
        if request.path == "/token":
            return self._sign_in(parse_qs(request.body.decode())["assertion"][0])
        if request.path != f"/v1/projects/{PROJECT}/messages:send":
            return fcm_error(404, "NOT_FOUND")
        if not request.headers.get("authorization", "").startswith("Bearer access-"):
            return fcm_error(401, "UNAUTHENTICATED")
        message = json.loads(request.body)["message"]
        alert, data = message["notification"], message.get("data", {})
        size = len(json.dumps([alert, data], ensure_ascii=False).encode())
        pushed = Pushed(
            message["token"], alert["title"], alert["body"], data, message, request.headers, size
        )
        if size > 4096:
            return fcm_error(400, "INVALID_ARGUMENT", "INVALID_ARGUMENT")
        return self.take(pushed, Reply(200, b'{"name": "projects/demo-project/messages/1"}'))

    def _sign_in(self, assertion):
        self.sign_ins += 1
        if self.sign_in_replies:
            return self.sign_in_replies.popleft()
        try:
            jwt.decode(
                assertion, google_key().public_key(), ["RS256"], options={"verify_aud": False}
            )
        except jwt.InvalidTokenError:
            refusal = {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
            return Reply(400, json.dumps(refusal).encode())
        grant = {"access_token": f"access-{self.sign_ins}", "expires_in": 3600}
        return Reply(200, json.dumps(grant).encode())


class Apns(Provider):
    """HTTP/2 over TLS, with the protocol's default 64 KiB window.

    A connection allows one stream until a push is accepted, and again after each rejection.
    Streams beyond the limit are refused.
    """

    streams_on_probation = 1

    def __init__(self):
        super().__init__()
        self.connections = []
        self.provider_tokens = set()
        self.answer_seconds = 0
        self.announces_changes = True
        self.refused_streams = 0
        self.peak_streams = 0

    async def __aenter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file = Path(self._folder.name, "certificate.pem")
        key_file = Path(self._folder.name, "key.pem")
        key = ec.generate_private_key(ec.SECP256R1())
        self.ca_file.write_bytes(_loopback_certificate(key))
        key_file.write_text(pem(key))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.ca_file, key_file)
        tls.set_alpn_protocols(["h2"])
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _ApnsConnection(self), "127.0.0.1", 0, ssl=tls
        )
        self.url = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self.connections:
            connection.transport.abort()
        self._folder.cleanup()

    @property
    def settings(self):
        return {"apns_url": self.url, "apns_ca_file": str(self.ca_file)}

    def handle(self, headers, body):
        token = headers["authorization"].removeprefix("bearer ")
        if token not in self.provider_tokens:
            try:
                jwt.decode(token, apple_key().public_key(), ["ES256"])
            except jwt.InvalidTokenError:
                return apns_error(403, "InvalidProviderToken")
            self.provider_tokens.add(token)
        if len(body) > 4096:
            return apns_error(413, "PayloadTooLarge")
        payload = json.loads(body)
        alert = payload["aps"]["alert"]
        data = {name: value for name, value in payload.items() if name != "aps"}
        device = headers[":path"].removeprefix("/3/device/")
        pushed = Pushed(device, alert["title"], alert["body"], data, payload, headers, len(body))
        return self.take(pushed, Reply(200))


class Http2Front(Apns):
    """Gives an `Fcm`'s answers over HTTP/2 and TLS, as Google does."""

    streams_on_probation = MAX_STREAMS

    def __init__(self, fcm):
        super().__init__()
        self._fcm = fcm

    def handle(self, headers, body):
        return self._fcm.handle(Request(headers[":path"], headers, bytes(body)))


class _ApnsConnection(asyncio.Protocol):
    def __init__(self, server):
        self.server = server
        config = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        self.h2 = h2.connection.H2Connection(config)
        self.streams = {}
        self.max_streams = server.streams_on_probation

    def connection_made(self, transport):
        self.transport = transport
        self.server.connections.append(self)
        # h2 would end the connection over an excess stream, so it is not told of the limit.
        del self.h2.local_settings[SettingsFrame.MAX_CONCURRENT_STREAMS]
        self.h2.initiate_connection()
        self.h2.clear_outbound_data_buffer()
        self._announce_limit()

    def data_received(self, data):
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                self._open(event)
            elif isinstance(event, h2.events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if event.stream_id in self.streams:
                    self.streams[event.stream_id][1].extend(event.data)
            elif isinstance(event, h2.events.StreamReset):
                self.streams.pop(event.stream_id, None)
            elif isinstance(event, h2.events.StreamEnded) and event.stream_id in self.streams:
                reply = self.server.handle(*self.streams[event.stream_id])
                if reply == DROP:
                    self.transport.abort()
                    return
                if reply == GO_AWAY:
                    self.h2.close_connection(last_stream_id=event.stream_id)
                    self.streams.clear()
                    self.transport.write(self.h2.data_to_send())
                    self.transport.pause_reading()
                    return
                if reply != HANG:
                    asyncio.get_running_loop().call_later(
                        self.server.answer_seconds, self._reply, event.stream_id, reply
                    )
        self.transport.write(self.h2.data_to_send())

    def _open(self, event):
        if len(self.streams) >= self.max_streams:
            self.server.refused_streams += 1
            self.h2.reset_stream(event.stream_id, h2.errors.ErrorCodes.REFUSED_STREAM)
        else:
            self.streams[event.stream_id] = (dict(event.headers), bytearray())
            self.server.peak_streams = max(self.server.peak_streams, len(self.streams))

    def _reply(self, stream_id, reply):
        if self.transport.is_closing() or stream_id not in self.streams:
            return
        asked, _ = self.streams.pop(stream_id)
        if reply == RESET:
            self.h2.reset_stream(stream_id)
        else:
            headers = [(":status", str(reply.status)), ("apns-id", asked.get("apns-id", "none"))]
            self.h2.send_headers(stream_id, headers, end_stream=not reply.body)
            if reply.body:
                self.h2.send_data(stream_id, reply.body, end_stream=True)
            self._limit_to(MAX_STREAMS if reply.status == 200 else self.server.streams_on_probation)
        self.transport.write(self.h2.data_to_send())

    def _limit_to(self, max_streams):
        has_changed, self.max_streams = max_streams != self.max_streams, max_streams
        if has_changed and self.server.announces_changes:
            self._announce_limit()

    def _announce_limit(self):
        frame = SettingsFrame(settings={SettingsFrame.MAX_CONCURRENT_STREAMS: self.max_streams})
        self.transport.write(self.h2.data_to_send() + frame.serialize())


def _loopback_certificate(key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
    ).add_extension(x509.SubjectAlternativeName([address]), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
