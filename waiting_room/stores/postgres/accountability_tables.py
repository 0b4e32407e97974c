"""The tables of the audit log and of erased subjects."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Identity, Index, Text
from sqlmodel import SQLModel

from waiting_room.stores.postgres.columns import (
    Id,
    Json,
    Moment,
    column,
    optional,
    tenant_reference,
)


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit"
    __table_args__ = (
        Index("audit_of_tenant", "tenant_id", "number"),
        Index("audit_of_target", "target", "number"),
    )

    id: str = column(Id, primary_key=True)
    number: int = column(BigInteger, Identity())
    tenant_id: str = tenant_reference()
    at: datetime = column(Moment, index=True)
    key_id: str | None = optional(Id)
    """Null for a command."""
    action: str = column(Text)
    target: str | None = optional(Id)
    changes: dict[str, Any] = column(Json)


class TombstoneRow(SQLModel, table=True):
    __tablename__ = "tombstones"

    tenant_id: str = tenant_reference(primary_key=True)
    digest: str = column(Id, primary_key=True)
    """A keyed hash of the subject."""
    erased_at: datetime = column(Moment, index=True)
