"""The `Idempotency-Key` header."""

import hashlib

from waiting_room.errors import InvalidRequest
from waiting_room.web.call import Call

MAX_KEY_LENGTH = 128
MIN_PUBLIC_KEY_LENGTH = 16
REPLAYED = ("idempotent-replayed", "true")
"""Marks a reply whose status does not tell that an earlier request did the work."""


def read_idempotency_key(call: Call, scope: str) -> str | None:
    """What the engine remembers the request by. Only the same kind of key and scope can match."""
    key = call.headers.get(b"idempotency-key")
    if key is None:
        return None
    # A repeat hands out a token, so a key that anyone may send must not be guessable.
    min_length = MIN_PUBLIC_KEY_LENGTH if call.key.kind == "publishable" else 1
    if not min_length <= len(key) <= MAX_KEY_LENGTH:
        raise InvalidRequest(
            ("Idempotency-Key", f"must have {min_length} to {MAX_KEY_LENGTH} characters")
        )
    scoped = b"\0".join((call.key.kind.encode(), scope.encode(), key))
    return hashlib.sha256(scoped).hexdigest()[:24]
