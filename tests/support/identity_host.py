"""An OpenID Connect provider on loopback, with keys and tokens shaped like Keycloak's."""

import json
import threading
import time
import uuid
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "waiting-room"


@cache
def private_key(algorithm, key_id):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, 2048)


def public_jwk(key_id, algorithm="RS256"):
    public_key = private_key(algorithm, key_id).public_key()
    members = jwt.get_algorithm_by_name(algorithm).to_jwk(public_key, as_dict=True)
    return {**members, "kid": key_id, "alg": algorithm, "use": "sig"}


class IdentityHost:
    """Use in a `with`. The service needs 127.0.0.1 among its private targets.

    Change `keys` to rotate, set `reply` to a status and a body to fail, and clear `answering`
    to hold replies back.
    """

    def __init__(self):
        encryption_key = {**public_jwk("encryption"), "use": "enc", "alg": "RSA-OAEP"}
        self.keys = [encryption_key, public_jwk("first")]
        self.reply = None
        self.fetches = 0
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.host = self
        self.issuer = f"http://127.0.0.1:{self._server.server_port}/realms/club"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def config(self, **changes):
        """The body of PUT /identity."""
        url = f"{self.issuer}/protocol/openid-connect/certs"
        return {"issuer": self.issuer, "audience": AUDIENCE, "jwksUrl": url, **changes}

    def token(self, subject="fan-1", *, key_id="first", algorithm="RS256", header=None, **changes):
        """A claim or a header member given as None is left out."""
        now = int(time.time())
        claims = {
            "exp": now + 300,
            "iat": now,
            "jti": str(uuid.uuid4()),
            "iss": self.issuer,
            "aud": [AUDIENCE, "account"],
            "sub": subject,
            "typ": "Bearer",
            "azp": "club-app",
            "realm_access": {"roles": ["default-roles-club"]},
            "scope": "openid profile",
            **changes,
        }
        return jwt.api_jws.encode(
            json.dumps(_present(claims)).encode(),
            private_key(algorithm, key_id),
            algorithm,
            _present({"kid": key_id, **(header or {})}),
        )


def _present(members):
    return {name: value for name, value in members.items() if value is not None}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server.host
        host.fetches += 1
        host.answering.wait(30)
        status, body = host.reply or (200, json.dumps({"keys": host.keys}).encode())
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
