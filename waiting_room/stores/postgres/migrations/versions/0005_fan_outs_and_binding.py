"""Fan-outs of webhook deliveries, and what binds the two stores to each other."""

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
    # Webhook deliveries that are owed, and have no rows of their own yet.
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
    # Which deployment the database belongs to, and which secrets it knows.
    op.create_table(
        "binding",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        required("deployment_id", sa.Text),
        required("generation", sa.Integer),
        required("secret_ids", sa.Text),
        required("retired_ids", sa.Text),
    )
    # What tells the stores apart when one of them has gone back in time.
    op.create_table("removed_tenants", sa.Column("digest", Id, primary_key=True))
    op.add_column("queues", sa.Column("lost_through_seq", sa.BigInteger))
