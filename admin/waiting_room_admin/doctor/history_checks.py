"""Whether history knows every queue that Valkey serves, and keeps up with it."""

from waiting_room.errors import Unavailable
from waiting_room.recovery.comparison import is_older
from waiting_room.services import Services
from waiting_room_admin.doctor.findings import Finding, judge

MAX_LAG_SECONDS = 30
NAMED_QUEUES = 3


def _named(queue_ids: list[str]) -> str:
    more = f" and {len(queue_ids) - NAMED_QUEUES} more" * (len(queue_ids) > NAMED_QUEUES)
    return ", ".join(queue_ids[:NAMED_QUEUES]) + more


async def check_history(services: Services) -> list[Finding]:
    try:
        queue_ids = sorted(await services.queues.control.registered())
        pairs = services.comparison.pairs(queue_ids)
        older = [queue_id async for queue_id, row, copy in pairs if is_older(row, copy)]
        views = await services.queues.control.describe_many(None, queue_ids)
    except Unavailable as error:
        return [Finding("History", "failure", error.detail, "Run `doctor` again.")]
    stalled = [view.id for view in views if view and view.lag_ms > MAX_LAG_SECONDS * 1000]
    fix = "Run an instance with the `maintenance` role, and read its log."
    return [
        judge(
            "Stores agree",
            f"Postgres lacks what Valkey has of {_named(older)}" if older else "on every queue",
            not older,
            "failure",
            f"{fix} It writes Valkey's copy back to a Postgres from an older snapshot.",
        ),
        judge(
            "History",
            f"over {MAX_LAG_SECONDS} s behind in {_named(stalled)}" if stalled else "keeps up",
            not stalled,
            "failure",
            fix,
        ),
    ]
