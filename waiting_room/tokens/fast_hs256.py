"""HS256 for our own tokens, under one key and one fixed header.

PyJWT takes about ten times as long to sign or check one. This writes the same bytes as PyJWT,
and accepts only what it would itself have written; every other token is left to PyJWT.
"""

import hashlib
from binascii import a2b_base64, b2a_base64
from hmac import compare_digest
from typing import Any

import orjson

_TO_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def _encode(raw: bytes) -> bytes:
    return b2a_base64(raw).translate(_TO_URL_SAFE, b"=\n")


class FastHs256:
    def __init__(self, kid: str, key: bytes) -> None:
        self._header = _encode(orjson.dumps({"alg": "HS256", "kid": kid, "typ": "JWT"})) + b"."
        # RFC 2104, with the key's two blocks hashed once instead of for each token.
        block = key.ljust(hashlib.sha256().block_size, b"\0")
        self._inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in block))
        self._outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in block))

    def _signature(self, signed: bytes) -> bytes:
        inner, outer = self._inner.copy(), self._outer.copy()
        inner.update(signed)
        outer.update(inner.digest())
        return _encode(outer.digest())

    def sign(self, claims: dict[str, Any]) -> str:
        signed = self._header + _encode(orjson.dumps(claims))
        return (signed + b"." + self._signature(signed)).decode()

    def read(self, token: bytes) -> dict[str, Any] | None:
        signed, _, signature = token.rpartition(b".")
        if not (
            signed.startswith(self._header) and compare_digest(signature, self._signature(signed))
        ):
            return None
        payload = signed[len(self._header) :].translate(_FROM_URL_SAFE)
        claims: dict[str, Any] = orjson.loads(a2b_base64(payload + b"=="))
        return claims
