"""Tenants, their keys and queues, and history."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

Id = sa.Text(collation="C")
Moment = sa.DateTime(timezone=True)


def required(name: str, kind: Any, *extras: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *extras, nullable=False, **options)


def upgrade() -> None:
    unsynced = sa.text("version > synced_version")
    op.create_table(
        "tenants",
        required("id", Id, primary_key=True),
        required("name", sa.Text, unique=True),
        required("disabled", sa.Boolean),
        required("config", JSONB),
        required("version", sa.BigInteger),
        required("synced_version", sa.BigInteger),
        required("created_at", Moment, server_default=sa.func.now()),
        sa.Index("tenants_unsynced", "id", postgresql_where=unsynced),
    )
    op.create_table(
        "keys",
        required("id", Id, primary_key=True),
        required("tenant_id", Id, sa.ForeignKey("tenants.id", ondelete="CASCADE"), index=True),
        required("kind", sa.Text),
        sa.Column("role", sa.Text),
        sa.Column("name", sa.Text),
        required("digest", sa.Text),
        sa.Column("publishable_key", sa.Text),
        required("last_characters", sa.Text),
        required("created_at", Moment, server_default=sa.func.now()),
        sa.Column("revoked_at", Moment),
    )
    op.create_table(
        "queues",
        required("id", Id, primary_key=True),
        required("number", sa.BigInteger, sa.Identity()),
        required("tenant_id", Id, sa.ForeignKey("tenants.id", ondelete="CASCADE")),
        sa.Column("external_id", sa.Text),
        required("settings", JSONB),
        required("seed", sa.Text),
        required("version", sa.BigInteger),
        required("synced_version", sa.BigInteger),
        required("rehearsal", sa.Boolean),
        required("levers", JSONB),
        required("totals", JSONB),
        required("epoch", sa.BigInteger),
        required("relayed_seq", sa.BigInteger),
        required("created_at", Moment, server_default=sa.func.now()),
        sa.Column("deleted_at", Moment),
        sa.Index("queues_of_tenant", "tenant_id", "number"),
        sa.Index(
            "queues_external_id",
            "tenant_id",
            "external_id",
            unique=True,
            postgresql_where=sa.text("deleted_at IS NULL"),
        ),
        sa.Index("queues_unsynced", "id", postgresql_where=unsynced),
    )
    op.create_table(
        "tickets",
        required("id", Id, primary_key=True),
        required("queue_id", Id),
        required("tenant_id", Id),
        required("seq", sa.BigInteger),
        required("status", Id),
        sa.Column("reason", sa.Text),
        sa.Column("subject", Id),
        sa.Column("metadata", JSONB),
        required("place", sa.BigInteger),
        sa.Column("draw", sa.Integer),
        sa.Column("milestone", sa.Integer),
        sa.Column("replay", sa.Text),
        sa.Column("label", sa.Text),
        required("joined_at", Moment),
        sa.Column("admitted_at", Moment),
        sa.Column("session_expires_at", Moment),
        sa.Column("window_ends_at", Moment),
        sa.Column("claim_by", Moment),
        sa.Column("idle_by", Moment),
        sa.Column("ended_at", Moment),
        sa.Column("erased_at", Moment),
        sa.Index("tickets_in_order", "queue_id", "status", "seq"),
        sa.Index(
            "tickets_of_subject",
            "tenant_id",
            "subject",
            postgresql_where=sa.text("subject IS NOT NULL"),
        ),
        sa.Index(
            "tickets_ended",
            "queue_id",
            "ended_at",
            postgresql_where=sa.text("ended_at IS NOT NULL"),
        ),
    )
    op.create_table(
        "events",
        required("queue_id", Id, primary_key=True),
        required("seq", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("ticket_id", Id),
        required("type", sa.Text),
        required("at", Moment),
        sa.Column("reason", sa.Text),
        sa.Column("detail", JSONB),
        sa.Index("events_of_ticket", "ticket_id"),
    )
    op.create_table(
        "devices",
        required("ticket_id", Id, primary_key=True),
        required("installation_id", Id, primary_key=True),
        required("platform", sa.Text),
        required("token", sa.Text),
        sa.Column("locale", sa.Text),
        required("registered_at", Moment),
    )
    op.execute(
        "CREATE FUNCTION from_ms(bigint) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE "
        "AS $$ SELECT timestamptz 'epoch' + $1 * interval '1 millisecond' $$"
    )
    op.execute(
        "CREATE FUNCTION to_ms(timestamptz) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE "
        "AS $$ SELECT (extract(epoch FROM $1) * 1000)::bigint $$"
    )
