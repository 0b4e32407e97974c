"""How deliveries are sorted. A lane is a level of urgency, served apart in each channel."""

from enum import StrEnum


class Lane(StrEnum):
    URGENT = "urgent"
    NORMAL = "normal"
    BULK = "bulk"


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    SKIPPED = "skipped"


# The Postgres notification channel on which "<channel>.<lane>" announces new work.
WAKE_UP = "waiting_room_deliveries"
# On that channel, this announces new fan-outs.
FAN_OUT = "fan_out"


def lane_name(channel: str, lane: Lane) -> str:
    return f"{channel}.{lane}"
