"""One tenant's published OIDC signing keys, cached in this process."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jwt
import orjson
import structlog

from waiting_room.errors import Unavailable
from waiting_room.outbound import Outbound, OutboundError

# A key that its owner withdrew works for this long...
FRESH_SECONDS = 300
# ...or for this long while the identity host is down, so that an outage does not stop a sale.
STALE_SECONDS = 3600
# The least time from a failed fetch to the next, and between fetches for unknown key ids.
RETRY_SECONDS = 5
FETCH_SECONDS = 5
MAX_KEY_SET_BYTES = 256 * 1024
MIN_RSA_BITS = 2048

_ALGORITHMS_BY_TYPE_AND_CURVE = {
    ("RSA", None): ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    ("EC", "P-256"): ("ES256",),
    ("EC", "P-384"): ("ES384",),
    ("EC", "P-521"): ("ES512",),
    ("OKP", "Ed25519"): ("EdDSA",),
    ("OKP", "Ed448"): ("EdDSA",),
}
ALGORITHMS = sorted({name for names in _ALGORITHMS_BY_TYPE_AND_CURVE.values() for name in names})
_PUBLIC_MEMBERS = ("kty", "crv", "n", "e", "x", "y")

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Key:
    id: object
    algorithms: list[str]
    public_key: Any


class SigningKeys:
    def __init__(
        self, outbound: Outbound, tenant_id: str, url: str, clock: Callable[[], float]
    ) -> None:
        self.url = url
        self._outbound = outbound
        self._tenant_id = tenant_id
        self._clock = clock
        self._keys: list[_Key] = []
        self._failure: str | None = None
        self._fetched_at = self._failed_at = self._missed_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None, algorithm: str) -> Any:
        """The public key, or None if the tenant has no such key. Raises Unavailable if unsure."""
        now = self._clock()
        if now - self._fetched_at >= STALE_SECONDS:
            self._keys = []
        stale = now - self._fetched_at >= FRESH_SECONDS
        key = self._match(key_id, algorithm)
        if key is not None and not stale:
            return key

        if self._failure is not None:
            if now - self._failed_at >= RETRY_SECONDS:
                self._start_fetch()
            if key is not None:
                return key  # Nobody waits for a host that is known to be in trouble.
        elif stale or now - self._missed_at >= RETRY_SECONDS:
            self._start_fetch()

        if self._fetching is not None:
            # One caller's cancellation must not fail the others.
            await asyncio.shield(self._fetching)
            key = self._match(key_id, algorithm)
            if key is None or not stale:
                self._missed_at = self._clock()
        if key is None and self._failure is not None:
            raise Unavailable(f"The identity provider's keys cannot be fetched: {self._failure}.")
        return key

    def _match(self, key_id: str | None, algorithm: str) -> Any:
        found = [k for k in self._keys if key_id in (None, k.id) and algorithm in k.algorithms]
        # OpenID Connect lets a token leave out its key id only where there is a single key.
        return found[0].public_key if found and (key_id is not None or len(found) == 1) else None

    def _start_fetch(self) -> None:
        if self._fetching is None:
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            self._keys = await _download(self._outbound, self.url)
            self._fetched_at, self._failure = self._clock(), None
        except OutboundError as error:
            log.warning("identity_keys_unavailable", tenant_id=self._tenant_id, cause=str(error))
            self._failed_at, self._failure = self._clock(), str(error)
        finally:
            self._fetching = None


async def _download(outbound: Outbound, url: str) -> list[_Key]:
    reply = await outbound.request(
        "GET",
        url,
        headers={"accept": "application/json"},
        deadline_seconds=FETCH_SECONDS,
        max_bytes=MAX_KEY_SET_BYTES,
    )
    if reply.status != 200:
        raise OutboundError(f"jwksUrl answered with status {reply.status}")
    if reply.truncated:
        raise OutboundError(f"the key set is larger than {MAX_KEY_SET_BYTES // 1024} KiB")
    try:
        members = orjson.loads(reply.body)["keys"]
    except (ValueError, KeyError, TypeError):
        members = None
    if not isinstance(members, list):
        raise OutboundError("jwksUrl does not hold a JSON Web Key Set")
    return [key for member in members if (key := _signing_key(member))]


def _signing_key(jwk: Any) -> _Key | None:
    """None for a key of no use to us: Keycloak publishes its encryption key in the same set."""
    try:
        suitable = _ALGORITHMS_BY_TYPE_AND_CURVE[jwk["kty"], jwk.get("crv")]
        algorithms = [name for name in suitable if jwk.get("alg") in (None, name)]
        if jwk.get("use", "sig") != "sig" or not algorithms:
            return None
        public = {name: jwk[name] for name in _PUBLIC_MEMBERS if name in jwk}
        public_key = jwt.PyJWK(public, algorithms[0]).key
    except (jwt.PyJWTError, KeyError, TypeError, ValueError):
        return None
    if jwk["kty"] == "RSA" and public_key.key_size < MIN_RSA_BITS:
        return None
    return _Key(jwk.get("kid"), algorithms, public_key)
