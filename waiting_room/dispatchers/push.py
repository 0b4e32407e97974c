"""A push as every provider takes it, and its fit within their limits."""

import json
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict

from waiting_room.dispatchers.rules import PushType
from waiting_room.model.fields import Output, Time

ELLIPSIS = "…"


class PushData(Output):
    """Every value is a string, as FCM requires. A field that is not set is left out."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    event_id: str
    """The same on every attempt."""
    type: PushType
    ticket_id: str
    queue_id: str
    link: str | None = None
    reason: str | None = None
    position: str | None = None
    label: str | None = None
    session_expires_at: Time | None = None
    claim_by: Time | None = None


@dataclass(frozen=True, slots=True)
class Push:
    id: str  # a UUID that every attempt of one delivery shares
    device_token: str
    title: str
    body: str
    data: dict[str, str]
    thread: str  # a newer push of the same thread replaces the older on the screen
    urgent: bool
    expires_at: datetime
    android_channel_id: str | None = None
    language: str = "en"
    stop_link: str | None = None  # a POST to it stops the tenant's mail to this recipient

    @property
    def ttl_seconds(self) -> int:
        return max(0, int((self.expires_at - datetime.now(UTC)).total_seconds()))

    @property
    def interruption_level(self) -> str:
        return "time-sensitive" if self.urgent else "active"

    def apple_headers(self) -> dict[str, str]:
        return {
            "apns-push-type": "alert",
            "apns-priority": "10" if self.urgent else "5",
            "apns-expiration": str(int(self.expires_at.timestamp())),
            "apns-collapse-id": self.thread,
        }

    def apple_payload(self) -> dict[str, Any]:
        aps = {
            "alert": {"title": self.title, "body": self.body},
            "sound": "default",
            "interruption-level": self.interruption_level,
        }
        return {"aps": aps, **self.data}

    def size_bytes(self) -> int:
        """The size of Apple's payload, which is the larger of the two providers'."""
        return len(json.dumps(self.apple_payload(), ensure_ascii=False).encode())

    def shortened_to(self, limit_bytes: int) -> "Push":
        """Cuts the body, and then the title, until the payload fits. Data is never cut."""
        if self.size_bytes() <= limit_bytes:
            return self
        cut = _longest_fit(self.body, lambda body: replace(self, body=body), limit_bytes)
        if cut.size_bytes() <= limit_bytes:
            return cut
        return _longest_fit(cut.title, lambda title: replace(cut, title=title), limit_bytes)


def _longest_fit(text: str, with_text: Callable[[str], Push], limit_bytes: int) -> Push:
    def cut_at(length: int) -> Push:
        return with_text(text[:length] + ELLIPSIS)

    fitting = bisect_right(range(len(text)), limit_bytes, key=lambda n: cut_at(n).size_bytes())
    return cut_at(max(0, fitting - 1))
