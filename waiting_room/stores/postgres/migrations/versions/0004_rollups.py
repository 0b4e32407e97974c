"""The sums behind charts and reports."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Id = sa.Text(collation="C")
Moment = sa.DateTime(timezone=True)
required: Any = partial(sa.Column, nullable=False)

COUNTS = (
    "joined",
    "admitted",
    "left_line",
    "sessions_ended",
    "completed",
    "no_shows",
    "wait_ms",
    "longest_wait_ms",
    "session_ms",
    "waiting",
    "active",
    "peak_waiting",
    "peak_active",
)


def queue_id() -> Any:
    return required(
        "queue_id", Id, sa.ForeignKey("queues.id", ondelete="CASCADE"), primary_key=True
    )


def upgrade() -> None:
    op.create_table(
        "intervals",
        queue_id(),
        required("span_seconds", sa.Integer, primary_key=True, autoincrement=False),
        required("starts_at", Moment, primary_key=True),
        required("first_event_at", Moment),
        required("last_event_at", Moment),
        *(required(name, sa.BigInteger) for name in COUNTS),
        sa.Column("capacity", sa.Integer),
    )
    op.create_table(
        "tallies",
        queue_id(),
        required("kind", Id, primary_key=True),
        required("name", Id, primary_key=True),
        required("count", sa.BigInteger),
    )
