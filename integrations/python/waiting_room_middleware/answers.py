"""What a site can ask the waiting room, and what it can hear back."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from .open_paths import OpenPaths

Header = tuple[str, str]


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


class ReadStatus(NamedTuple):
    queue_id: str


class AskGate(NamedTuple):
    queue_id: str
    options: dict[str, str]
    headers: dict[str, str]


class Admitted(NamedTuple):
    """The request goes on to the site, whose response must carry the `cookies`."""

    session: Session | None = None
    cookies: Sequence[str] = ()


class Reply(NamedTuple):
    """A response sent in place of the site's own."""

    status: int
    headers: list[Header]
    body: bytes = b""


class Status(NamedTuple):
    """What was last known of a queue."""

    always_on: bool = False
    open_paths: OpenPaths = OpenPaths(())
    good_until: float = float("-inf")
    has_failed: bool = False


class Unknown(NamedTuple):
    """Without an `outage` the reply made no sense, which is never a reason to fail open."""

    outage: bool


Question = CheckToken | ReadStatus | AskGate
Answer = Admitted | Reply | Unknown | None
"""None decides nothing: the status has been read, or the token is for the gate to judge."""

OUTAGE = Unknown(outage=True)
