"""The registry of channels. Each but the webhook is the `PROVIDER` of the file of its name."""

from enum import StrEnum


class ChannelName(StrEnum):
    WEBHOOK = "webhook"
    FCM = "fcm"
    APNS = "apns"
    WEBPUSH = "webpush"
    EMAIL = "email"
