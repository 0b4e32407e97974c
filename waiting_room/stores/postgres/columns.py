"""What every feature's tables are made of. Migrations must produce exactly those tables."""

from typing import Any

from sqlalchemy import Column, DateTime, ForeignKey, Text, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field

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
