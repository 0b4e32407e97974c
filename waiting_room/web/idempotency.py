"""The `Idempotency-Key` header."""

import hashlib

from waiting_room.errors import InvalidRequest
from waiting_room.web.call import Call

MAX_KEY_LENGTH = 128
MIN_PUBLIC_KEY_LENGTH = 16
REPLAYED = ("idempotent-replayed", "true")
"""Marks a reply whose status does not tell that an earlier request did the work."""


def sent_idempotency_key(call: Call, *, is_public: bool) -> bytes | None:
    key = call.headers.get(b"idempotency-key")
    # A repeat hands out a token, so a key that anyone may send must not be guessable.
    min_length = MIN_PUBLIC_KEY_LENGTH if is_public else 1
    if key is not None and not min_length <= len(key) <= MAX_KEY_LENGTH:
        raise InvalidRequest(
            ("Idempotency-Key", f"must have {min_length} to {MAX_KEY_LENGTH} characters")
        )
    return key


def read_idempotency_key(call: Call, scope: str) -> str | None:
    """What the engine remembers the request by. Only the same kind of key and scope can match."""
    key = sent_idempotency_key(call, is_public=call.key.kind == "publishable")
    if key is None:
        return None
    scoped = b"\0".join((call.key.kind.encode(), scope.encode(), key))
    return hashlib.sha256(scoped).hexdigest()[:24]
