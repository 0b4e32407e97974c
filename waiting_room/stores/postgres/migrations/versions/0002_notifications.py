"""Push settings, webhook endpoints and deliveries."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0002"
down_revision = "0001"

Id = sa.Text(collation="C")
Moment = sa.DateTime(timezone=True)
required: Any = partial(sa.Column, nullable=False)


def tenant_id(**options: Any) -> Any:
    return required("tenant_id", Id, sa.ForeignKey("tenants.id", ondelete="CASCADE"), **options)


def upgrade() -> None:
    op.create_table(
        "push_accounts",
        tenant_id(primary_key=True),
        required("channel", Id, primary_key=True),
        required("public_part", JSONB),
        required("sealed", sa.Text),
        required("updated_at", Moment),
    )
    op.create_table("push_messages", tenant_id(primary_key=True), required("document", JSONB))
    op.create_table(
        "webhooks",
        required("id", Id, primary_key=True),
        required("number", sa.BigInteger, sa.Identity()),
        tenant_id(index=True),
        required("url", sa.Text),
        required("events", ARRAY(sa.Text)),
        required("sealed", sa.Text),
        required("created_at", Moment, server_default=sa.func.now()),
        sa.Column("disabled_at", Moment),
    )
    op.create_table(
        "deliveries",
        required("id", sa.BigInteger, sa.Identity(), primary_key=True),
        tenant_id(),
        required("queue_id", Id),
        required("event_seq", sa.BigInteger),
        required("channel", Id),
        required("lane", Id),
        required("recipient", Id),
        required("destination", Id),
        required("status", Id, server_default="pending"),
        required("attempts", sa.Integer, server_default="0"),
        required("forgiven_attempts", sa.Integer, server_default="0"),
        required("due_at", Moment, server_default=sa.func.now()),
        sa.Column("lease", sa.Uuid),
        sa.Column("last_error", sa.Text),
        required("created_at", Moment, server_default=sa.func.now()),
        sa.Column("finished_at", Moment),
        sa.ForeignKeyConstraint(
            ["queue_id", "event_seq"], ["events.queue_id", "events.seq"], ondelete="CASCADE"
        ),
        sa.UniqueConstraint(
            "queue_id", "event_seq", "channel", "recipient", name="deliveries_once"
        ),
        sa.Index("deliveries_of_tenant", "tenant_id", "status", "id"),
        sa.Index(
            "deliveries_due",
            "channel",
            "lane",
            "destination",
            "due_at",
            postgresql_where=sa.text("status = 'pending'"),
        ),
    )
    op.create_table(
        "dispatch_workers",
        required("id", sa.Uuid, primary_key=True),
        required("channel", Id, primary_key=True),
        required("lane", Id, primary_key=True),
        required("alive_until", Moment),
        sa.Column("claimed_at", Moment),
    )
