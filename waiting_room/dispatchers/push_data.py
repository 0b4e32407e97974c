"""The data that a push carries beside its alert."""

from typing import Literal

from pydantic import ConfigDict

from waiting_room.model.fields import Output, Time

PushType = Literal["admitted", "position_changed", "session_expired", "expired", "cancelled"]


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

    def as_strings(self) -> dict[str, str]:
        return self.model_dump(mode="json", exclude_none=True)
