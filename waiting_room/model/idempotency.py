"""When the repeat of a request may show the secret that the request made."""

from datetime import UTC, datetime, timedelta

from waiting_room.errors import Conflict

SECRET_REPLAY_TIME = timedelta(hours=1)


def check_secret_replay(noun: str, made_at: datetime) -> None:
    if made_at + SECRET_REPLAY_TIME < datetime.now(UTC):
        raise idempotency_key_used(noun)


def idempotency_key_used(noun: str) -> Conflict:
    detail = f"That Idempotency-Key has made a {noun} that cannot be shown again. Use another."
    return Conflict(detail, code="idempotency_key_used")
