"""The tables of tenants, queues and history. Migrations must produce exactly these.

History has no foreign keys: checking them would cost as much as writing the rows.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Column, DateTime, ForeignKey, Identity, Index, Text, func, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field, SQLModel

Id = Text(collation="C")


def column(kind: Any, *extras: Any, default: Any = None, **options: Any) -> Any:
    """A column that is NOT NULL unless `nullable` says otherwise."""
    sa_column = Column(kind, *extras, **{"nullable": False, **options})
    if callable(default):
        return Field(default_factory=default, sa_column=sa_column)
    return Field(default=default, sa_column=sa_column)


def optional(kind: Any) -> Any:
    return column(kind, nullable=True)


def created_at() -> Any:
    return column(DateTime(timezone=True), server_default=func.now())


def tenant_reference(**options: Any) -> Any:
    return column(Id, ForeignKey("tenants.id", ondelete="CASCADE"), **options)


Moment = DateTime(timezone=True)
Json = JSONB(none_as_null=True)


class TenantRow(SQLModel, table=True):
    __tablename__ = "tenants"
    __table_args__ = (
        Index("tenants_unsynced", "id", postgresql_where=text("version > synced_version")),
    )

    id: str = column(Id, primary_key=True)
    name: str = column(Text, unique=True)
    disabled: bool = Field(default=False)
    config: dict[str, Any] = column(Json, default=dict)
    version: int = column(BigInteger, default=1)
    """Rises with each change to the tenant or its keys."""
    synced_version: int = column(BigInteger, default=0)
    """The newest version that Valkey is known to have had."""
    created_at: datetime = created_at()


class RemovedTenantRow(SQLModel, table=True):
    """Tells a tenant that was removed from one that an older snapshot does not know yet."""

    __tablename__ = "removed_tenants"

    digest: str = column(Id, primary_key=True)


class KeyRow(SQLModel, table=True):
    __tablename__ = "keys"

    id: str = column(Id, primary_key=True)
    tenant_id: str = tenant_reference(index=True)
    kind: str = column(Text)
    role: str | None = optional(Text)
    name: str | None = optional(Text)
    digest: str = column(Text)
    publishable_key: str | None = optional(Text)
    last_characters: str = column(Text)
    created_at: datetime = created_at()
    revoked_at: datetime | None = optional(Moment)


class QueueRow(SQLModel, table=True):
    __tablename__ = "queues"
    __table_args__ = (
        Index("queues_of_tenant", "tenant_id", "number"),
        Index(
            "queues_external_id",
            "tenant_id",
            "external_id",
            unique=True,
            postgresql_where=text("deleted_at IS NULL"),
        ),
        Index("queues_unsynced", "id", postgresql_where=text("version > synced_version")),
    )

    id: str = column(Id, primary_key=True)
    number: int = column(BigInteger, Identity())
    tenant_id: str = tenant_reference()
    external_id: str | None = optional(Text)
    settings: dict[str, Any] = column(Json)
    seed: str = column(Text)
    version: int = column(BigInteger, default=1)
    synced_version: int = column(BigInteger, default=0)
    rehearsal: bool = Field(default=False)
    """A rehearsal's events make no deliveries."""
    levers: dict[str, Any] = column(Json, default=dict)
    """Paused, closed and the draw. Valkey decides these, and the relay copies them here."""
    totals: dict[str, int] = column(Json, default=dict)
    epoch: int = column(BigInteger, default=0)
    relayed_seq: int = column(BigInteger, default=0)
    lost_through_seq: int | None = optional(BigInteger)
    """Up to here, history may lack tickets that ended, since it came back from a snapshot."""
    created_at: datetime = created_at()
    deleted_at: datetime | None = optional(Moment)


class TicketRow(SQLModel, table=True):
    __tablename__ = "tickets"
    __table_args__ = (
        # One index serves every listing: a page of all statuses merges the six runs.
        Index("tickets_in_order", "queue_id", "status", "seq"),
        Index(
            "tickets_of_subject",
            "tenant_id",
            "subject",
            postgresql_where=text("subject IS NOT NULL"),
        ),
        Index(
            "tickets_ended", "queue_id", "ended_at", postgresql_where=text("ended_at IS NOT NULL")
        ),
    )

    id: str = column(Id, primary_key=True)
    queue_id: str = column(Id)
    tenant_id: str = column(Id)
    seq: int = column(BigInteger)
    """That of its first event."""
    status: str = column(Id)
    reason: str | None = optional(Text)
    subject: str | None = optional(Id)
    # SQLAlchemy keeps the attribute `metadata` for itself.
    metadata_: dict[str, Any] | None = Field(default=None, sa_column=Column("metadata", Json))
    place: int = column(BigInteger)
    draw: int | None = None
    milestone: int | None = None
    replay: str | None = optional(Text)
    label: str | None = optional(Text)
    joined_at: datetime = column(Moment)
    admitted_at: datetime | None = optional(Moment)
    session_expires_at: datetime | None = optional(Moment)
    window_ends_at: datetime | None = optional(Moment)
    claim_by: datetime | None = optional(Moment)
    idle_by: datetime | None = optional(Moment)
    ended_at: datetime | None = optional(Moment)
    erased_at: datetime | None = optional(Moment)


class EventRow(SQLModel, table=True):
    """Types that start with `ticket.` are public. A subject and metadata stand on the ticket."""

    __tablename__ = "events"
    __table_args__ = (Index("events_of_ticket", "ticket_id"),)

    queue_id: str = column(Id, primary_key=True)
    seq: int = column(BigInteger, primary_key=True, autoincrement=False)
    ticket_id: str | None = optional(Id)
    type: str = column(Text)
    at: datetime = column(Moment)
    reason: str | None = optional(Text)
    detail: dict[str, Any] | None = optional(Json)


class DeviceRow(SQLModel, table=True):
    __tablename__ = "devices"

    ticket_id: str = column(Id, primary_key=True)
    installation_id: str = column(Id, primary_key=True)
    platform: str = column(Text)
    token: str = column(Text)
    locale: str | None = optional(Text)
    registered_at: datetime = column(Moment)
