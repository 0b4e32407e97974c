"""The cookie of a newcomer who holds a slot: `hold.<member>.<the hold's name>.<signature>`.

Each has a member of its own, which names the session that it may become. So a cookie's repeats
all find one session, and other cookies of the same hold do not.
"""

from base64 import urlsafe_b64encode
from hashlib import blake2s
from hmac import compare_digest
from typing import NamedTuple

from waiting_room.tokens.keyring import Keyring

HOLD_PREFIX = "hold."


class HoldClaims(NamedTuple):
    member: str
    hold: str


def _digest(key: bytes, text: str, size: int) -> str:
    return urlsafe_b64encode(blake2s(text.encode(), key=key, digest_size=size).digest()).decode()


class HoldTokens:
    def __init__(self, keyring: Keyring) -> None:
        self._keys = list(keyring.keys("holds").values())
        self._hash_key = keyring.keys("hold names")[keyring.current_kid]

    def hash(self, text: str) -> str:
        """For an address or a user agent, which a hold's name must not give away."""
        return _digest(self._hash_key, text, 6)

    def sign(self, queue_id: str, member: str, hold: str) -> str:
        signed = f"{HOLD_PREFIX}{member}.{hold}"
        return f"{signed}.{_digest(self._keys[0], queue_id + signed, 18)}"

    def verify(self, queue_id: str, token: str) -> HoldClaims | None:
        signed, _, signature = token.rpartition(".")
        for key in self._keys if token.isascii() else ():
            if compare_digest(signature, _digest(key, queue_id + signed, 18)):
                return HoldClaims(*signed.split(".")[1:])
        return None
