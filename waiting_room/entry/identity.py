"""Who a visitor is, from their own token of the tenant's OpenID Connect provider."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import jwt
from pydantic import Field, StringConstraints

from waiting_room.entry.signing_keys import ALGORITHMS, SigningKeys
from waiting_room.errors import InvalidCredentials
from waiting_room.model import Input
from waiting_room.model.stored import read_stored
from waiting_room.outbound import MAX_URL_LENGTH, Outbound

CLOCK_SKEW_SECONDS = 5

_SUBJECT = re.compile(r"[^\x00\ud800-\udfff]{1,256}")
_PRIORITY = re.compile(r"[0-7]")
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidIssuerError: "comes from another issuer",
    jwt.InvalidAudienceError: "is meant for another audience",
    jwt.InvalidSignatureError: "has a wrong signature",
}

Line = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_URL_LENGTH, pattern=r"^[^\x00-\x1f]*$"
    ),
]


class IdentityConfig(Input):
    """The OpenID Connect provider whose tokens a join may present as `identityToken`."""

    issuer: Line = Field(description="The tokens' `iss`, exactly.")
    audience: Line = Field(description="A value that the tokens' `aud` must hold.")
    jwks_url: Line = Field(description="Where the provider publishes its signing keys.")
    subject_claim: Line = Field("sub", description="The claim that becomes the ticket's subject.")
    priority_claim: Line | None = Field(None, description="The claim with a priority, 0 to 7.")


@dataclass(frozen=True, slots=True)
class Identity:
    subject: str
    priority: int


class Identities:
    def __init__(self, outbound: Outbound, clock: Callable[[], float] = time.monotonic) -> None:
        self._outbound = outbound
        self._clock = clock
        self._keys_by_tenant: dict[str, SigningKeys] = {}

    async def verify(
        self, tenant_id: str, config: Mapping[str, Any] | None, token: str
    ) -> Identity:
        """Raises InvalidCredentials for a bad token, and Unavailable when we cannot tell."""
        if config is None:
            raise _refusal("cannot be checked: no provider is set with PUT /identity")
        provider = read_stored(IdentityConfig, config)
        try:
            claims = await self._claims(tenant_id, provider, token)
        except jwt.MissingRequiredClaimError as error:
            raise _refusal(f"has no claim {error.claim}") from None
        except (jwt.PyJWTError, UnicodeError, RecursionError) as error:
            raise _refusal(_CAUSES.get(type(error), "is not a well-formed JWT")) from None

        subject = _claim(claims, provider.subject_claim)
        if subject is None or not _SUBJECT.fullmatch(subject):
            raise _refusal(f"needs 1 to 256 characters in its claim {provider.subject_claim}")
        priority = _claim(claims, provider.priority_claim) if provider.priority_claim else None
        if priority is not None and not _PRIORITY.fullmatch(priority):
            raise _refusal(f"needs a number from 0 to 7 in its claim {provider.priority_claim}")
        return Identity(subject, int(priority or 0))

    async def _claims(self, tenant_id: str, provider: IdentityConfig, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        algorithm = header.get("alg")
        if algorithm not in ALGORITHMS:
            raise _refusal(f"must be signed with one of {', '.join(ALGORITHMS)}")
        key = await self._keys(tenant_id, provider.jwks_url).find(header.get("kid"), algorithm)
        if key is None:
            raise _refusal("is signed with a key that the provider does not publish")
        return jwt.decode(
            token,
            key,
            algorithms=[algorithm],
            issuer=provider.issuer,
            audience=provider.audience,
            leeway=CLOCK_SKEW_SECONDS,
            # Some providers number their users, and a fast clock puts `iat` in our future.
            options={"require": ["exp"], "verify_sub": False, "verify_iat": False},
        )

    def _keys(self, tenant_id: str, url: str) -> SigningKeys:
        keys = self._keys_by_tenant.get(tenant_id)
        if keys is None or keys.url != url:
            keys = SigningKeys(self._outbound, tenant_id, url, self._clock)
            self._keys_by_tenant[tenant_id] = keys
        return keys


def _claim(claims: dict[str, Any], name: str) -> str | None:
    """A claim's text or whole number as text; "" for any other value, and None for no value.

    Dots lead into objects, as in Keycloak's mappers, unless a claim has that very name, as
    Auth0's `https://example.com/tier` does.
    """
    value: object = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    if value is None:
        return None
    return str(value) if type(value) in (str, int) else ""


def _refusal(cause: str) -> InvalidCredentials:
    return InvalidCredentials(f"The identity token {cause}.", code="invalid_identity")
