"""A ticket, and where it stands."""

import hashlib
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator
from pydantic_core.core_schema import ValidationInfo

from waiting_room.model.fields import Input
from waiting_room.model.queue import QueueSnapshot

TicketStatus = Literal[
    "waiting", "admitted", "completed", "session_expired", "cancelled", "expired"
]
LIVE_STATUSES = ("waiting", "admitted")
TOP_PRIORITY = 7
PRIORITY_RANGE = 2**50
"""Each priority has a range of places this wide; the highest priority has the lowest."""


def priority_of(place: int) -> int:
    return TOP_PRIORITY - place // PRIORITY_RANGE


class Ticket(NamedTuple):
    """The scripts and the `tickets` table follow from these fields, through capacity/codec.py.

    They are stored by position, so only append. A name that ends in `_ms` is a point in time.
    """

    id: str
    joined_at_ms: int = 0
    place: int = 0
    subject: str | None = None
    metadata: str | None = None
    """JSON text."""
    draw: int | None = None
    """The number of the draw that gave the ticket its place."""
    devices: list[Any] | None = None
    milestone: int | None = None
    status: TicketStatus = "waiting"
    reason: str | None = None
    admitted_at_ms: int | None = None
    session_expires_at_ms: int | None = None
    window_ends_at_ms: int | None = None
    """The session's end before any extension."""
    claim_by_ms: int | None = None
    idle_by_ms: int | None = None
    label: str | None = None
    ended_at_ms: int | None = None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE_STATUSES


class TicketState(NamedTuple):
    ticket: Ticket
    position: int | None
    queue: QueueSnapshot


class Absent(NamedTuple):
    """Valkey has the queue but not this ticket: it has ended and is history, or it never was."""

    ticket_id: str
    queue: QueueSnapshot


# Language tags, and what iOS, Android and POSIX make of them: en_US@rg=hrzzzz, sr_RS_#Latn.
_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_]{1,2}#?[A-Za-z0-9]{1,8})*([.@][A-Za-z0-9=;.@-]+)?")

MAX_INSTALLATION_ID_LENGTH = 256
InstallationId = Annotated[str, Field(min_length=1, max_length=MAX_INSTALLATION_ID_LENGTH)]


def token_digest(device_token: str) -> str:
    return hashlib.sha256(device_token.encode()).hexdigest()[:16]


class Device(Input):
    platform: Literal["fcm", "apns"]
    token: str = Field(min_length=1, max_length=4096)
    """The registration token of FCM, or the hexadecimal device token of APNs."""
    locale: str | None = Field(None, max_length=64)
    """Such as `hr`, `de-AT` or `pt_BR`."""

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: str, info: ValidationInfo) -> str:
        if info.data.get("platform") == "apns":
            # The token becomes part of a path, which the APNs library does not escape.
            if not set(token.lower()) <= set("0123456789abcdef"):
                raise ValueError("must be hexadecimal for apns, with no spaces or brackets")
            return token.lower()
        if not token.isprintable():
            raise ValueError("must be printable text")
        return token

    @field_validator("locale")
    @classmethod
    def _check_locale(cls, locale: str | None) -> str | None:
        if locale is not None and not _LOCALE.fullmatch(locale):
            raise ValueError("must be a language tag, such as hr or de-AT")
        return locale


class InstalledDevice(Device):
    installation_id: InstallationId | None = None
    """Names the app's installation, so that a new token replaces its old one."""
