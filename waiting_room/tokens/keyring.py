"""One key per purpose, derived from the root secret and from each earlier one."""

import base64
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

NONCE_BYTES = 12


class UnreadableCiphertext(Exception):
    """No configured secret made it, or it was made for something else."""


def _derive(secret: str, purpose: str) -> bytes:
    info = f"waiting-room/v1/{purpose}".encode()
    return HKDF(SHA256(), length=32, salt=None, info=info).derive(secret.encode())


class Keyring:
    def __init__(self, secret: str, previous_secrets: Sequence[str] = ()) -> None:
        self._secrets = {
            _derive(each, "kid")[:4].hex(): each for each in (secret, *previous_secrets)
        }
        self.current_kid = next(iter(self._secrets))
        self._ciphers = {kid: AESGCM(key) for kid, key in self.keys("encryption").items()}

    def keys(self, purpose: str) -> dict[str, bytes]:
        """By key id, the current secret's first."""
        return {kid: _derive(secret, purpose) for kid, secret in self._secrets.items()}

    def encrypt(self, text: str, *, context: str) -> str:
        """`context` says whose secret this is. The result decrypts under no other."""
        nonce = os.urandom(NONCE_BYTES)
        sealed = self._ciphers[self.current_kid].encrypt(nonce, text.encode(), context.encode())
        return f"v1.{self.current_kid}.{base64.urlsafe_b64encode(nonce + sealed).decode()}"

    def decrypt(self, ciphertext: str, *, context: str) -> str:
        try:
            kid, encoded = ciphertext.removeprefix("v1.").split(".")
            raw = base64.urlsafe_b64decode(encoded)
            cipher = self._ciphers[kid]
            return cipher.decrypt(raw[:NONCE_BYTES], raw[NONCE_BYTES:], context.encode()).decode()
        except (ValueError, KeyError, InvalidTag):
            raise UnreadableCiphertext(
                "Neither SECRET nor PREVIOUS_SECRETS can decrypt this value"
            ) from None
