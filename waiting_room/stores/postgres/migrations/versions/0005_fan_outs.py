"""Webhook deliveries that are owed, and have no rows of their own yet."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0005"
down_revision = "0004"

Id = sa.Text(collation="C")
required: Any = partial(sa.Column, nullable=False)


def upgrade() -> None:
    op.create_table(
        "fan_outs",
        required("id", sa.BigInteger, sa.Identity(), primary_key=True),
        required("tenant_id", Id, sa.ForeignKey("tenants.id", ondelete="CASCADE")),
        required("queue_id", Id),
        required("event_seqs", ARRAY(sa.BigInteger)),
        required("lane", Id),
        required("webhook_id", Id),
        required("created_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
        sa.Index("fan_outs_next", "tenant_id", sa.text("lane DESC"), "id"),
    )
