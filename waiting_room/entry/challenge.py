"""Proof of work, in altcha's second protocol.

A challenge is signed and not stored, so handing one out costs no memory. The join script makes
each nonce single-use.
"""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altcha

from waiting_room.errors import Forbidden

# The engine remembers a used nonce for longer than this, with room for clocks that differ.
LIFETIME_SECONDS = 300
# A real payload has about 650. The limit bounds the work of checking a forged one.
MAX_PAYLOAD_LENGTH = 2048


@dataclass(frozen=True, slots=True)
class Solution:
    nonce: bytes
    difficulty: int


class Challenges:
    def __init__(self, keys: Sequence[bytes]) -> None:
        """The first key signs, and all of them verify."""
        self._keys = keys

    def issue(self, queue_id: str, difficulty: int) -> dict[str, Any]:
        """A challenge that takes `difficulty` hashes on average, and never more than twice that.

        We pick the answer and publish the start of its hash. A fixed prefix of zeros would allow
        only powers of 16, and leave some unlucky visitors working ten times as long as others.
        """
        return altcha.create_challenge(
            "SHA-256",
            cost=1,
            counter=secrets.randbelow(2 * difficulty),
            expires_at=int(time.time()) + LIFETIME_SECONDS,
            data={"queueId": queue_id, "difficulty": difficulty},
            hmac_secret=self._keys[0],
        ).to_dict()

    def verify(self, queue_id: str, payload: str) -> Solution:
        if len(payload) > MAX_PAYLOAD_LENGTH:
            raise _refusal(f"is longer than {MAX_PAYLOAD_LENGTH} characters")
        try:
            solved = altcha.Payload.from_base64(payload)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise _refusal("is not a base64 altcha payload") from None
        for key in self._keys:
            result = altcha.verify_solution(solved, key)
            if not result.invalid_signature:
                break
        if result.expired:
            raise _refusal("has expired")
        if result.invalid_signature:
            raise _refusal("was changed, or was not issued here")
        if not result.verified:
            raise _refusal("is not solved")
        signed = solved.challenge.parameters
        if not signed.data or signed.data["queueId"] != queue_id:
            raise _refusal("belongs to another queue")
        return Solution(bytes.fromhex(signed.nonce), signed.data["difficulty"])


def _refusal(cause: str) -> Forbidden:
    return Forbidden(f"The challenge {cause}. Fetch and solve a new one.", code="invalid_challenge")
