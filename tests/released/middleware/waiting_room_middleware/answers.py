"""What a site can ask the waiting room, and what it can hear back."""

from typing import NamedTuple, TypedDict


class Session(TypedDict):
    """The reply of `GET /access`."""

    ticketId: str
    queueId: str
    tenantId: str
    subject: str | None
    sessionExpiresAt: str


class CheckToken(NamedTuple):
    token: str
    queue_id: str
    subject: str | None


class ExchangeCode(NamedTuple):
    code: str
    queue_id: str


class CheckQueue(NamedTuple):
    """Could a visitor without a token join this queue right now?"""

    queue_id: str


class Admitted(NamedTuple):
    session: Session


class Exchanged(NamedTuple):
    token: str


class Refused(NamedTuple):
    reason: str


class Unknown(NamedTuple):
    """Without an `outage` the reply made no sense, which is never a reason to fail open."""

    outage: bool


Question = CheckToken | ExchangeCode | CheckQueue
Answer = Admitted | Exchanged | Refused | Unknown

NO_SESSION = Refused("invalid_credentials")
OUTAGE = Unknown(outage=True)
