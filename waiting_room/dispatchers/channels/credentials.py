"""A tenant's credentials at each push provider, parsed before they are accepted."""

from typing import Annotated

import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints

from waiting_room.model.fields import Input, Output, Time

MIN_RSA_BITS = 2048
# Enough for a 4,096-bit key. Checking a much longer one would stall the process.
MAX_KEY_TEXT_LENGTH = 4096
BYTE_ORDER_MARK = "\ufeff"


def _load(text: str) -> PrivateKeyTypes:
    try:
        return serialization.load_pem_private_key(text.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError(
            "must be the whole private key as it was downloaded, from -----BEGIN PRIVATE KEY----- "
            "to -----END PRIVATE KEY-----, with real line breaks and no password"
        ) from None


def _as_pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def _google_key(text: str) -> str:
    key = _load(text)
    if not isinstance(key, rsa.RSAPrivateKey) or key.key_size < MIN_RSA_BITS:
        raise ValueError(f"must be an RSA key of {MIN_RSA_BITS} bits or more")
    return _as_pem(key)


def _apple_key(text: str) -> str:
    key = _load(text)
    if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != "secp256r1":
        raise ValueError("must be a P-256 key: the AuthKey_….p8 file from Apple")
    return _as_pem(key)


def _is_a_service_account(file: object) -> object:
    if isinstance(file, str):
        try:
            file = orjson.loads(file.removeprefix(BYTE_ORDER_MARK))
        except orjson.JSONDecodeError as error:
            raise ValueError(
                f"is not JSON at line {error.lineno}, column {error.colno}. "
                "Send the file's content as it was downloaded, not its name"
            ) from None
    if isinstance(file, dict) and "project_info" in file:
        raise ValueError(
            "is an app's google-services.json. Use the file from Project settings, "
            "Service accounts, Generate new private key"
        )
    return file


def _word(pattern: str) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, pattern=f"^{pattern}$", max_length=255)


KeyText = Annotated[str, Field(max_length=MAX_KEY_TEXT_LENGTH)]
AppleId = Annotated[str, _word("[A-Za-z0-9]+")]


class ServiceAccount(Input):
    """Google's file. Only these fields are kept: its `token_uri` could point anywhere."""

    model_config = ConfigDict(extra="ignore", alias_generator=str)

    project_id: Annotated[str, _word("[A-Za-z0-9][A-Za-z0-9.:_-]*")]
    client_email: Annotated[str, _word(r"[^\s@]+@[^\s@]+")]
    private_key: Annotated[KeyText, AfterValidator(_google_key)] = Field(repr=False)


class FcmAccount(Output):
    project_id: str
    client_email: str
    updated_at: Time


class FcmCredentials(Input):
    service_account: Annotated[ServiceAccount, BeforeValidator(_is_a_service_account)]
    """The file as an object, or its text."""

    def public_part(self) -> dict[str, object]:
        return self.service_account.model_dump(exclude={"private_key"})


class ApnsAccount(Output):
    key_id: str
    team_id: str
    topic: str
    sandbox: bool
    updated_at: Time


class ApnsCredentials(Input):
    key: Annotated[KeyText, AfterValidator(_apple_key)] = Field(repr=False)
    """The text of the `.p8` file."""
    key_id: AppleId
    team_id: AppleId
    topic: Annotated[str, _word("[A-Za-z0-9._-]+")]
    """The app's bundle id."""
    sandbox: bool = False

    def public_part(self) -> dict[str, object]:
        return self.model_dump(exclude={"key"})
