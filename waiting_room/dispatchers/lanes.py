"""The names by which deliveries are sorted."""

from enum import StrEnum


class ChannelName(StrEnum):
    WEBHOOK = "webhook"
    FCM = "fcm"
    APNS = "apns"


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


def lane_name(channel: ChannelName, lane: Lane) -> str:
    return f"{channel}.{lane}"
