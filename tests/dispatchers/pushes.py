import uuid
from datetime import UTC, datetime, timedelta

from waiting_room.dispatchers.push import Push


def push_to(token, **changes):
    fields = {
        "id": str(uuid.uuid4()),
        "device_token": token,
        "title": "It's your turn",
        "body": "Go ahead.",
        "data": {"type": "admitted"},
        "thread": "t1",
        "urgent": True,
        "expires_at": datetime.now(UTC) + timedelta(seconds=600),
    }
    return Push(**fields | changes)
