"""The audit log, and the tombstones of erased subjects."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

Id = sa.Text(collation="C")
Moment = sa.DateTime(timezone=True)
required: Any = partial(sa.Column, nullable=False)


def tenant_id(**options: Any) -> Any:
    return required("tenant_id", Id, sa.ForeignKey("tenants.id", ondelete="CASCADE"), **options)


def upgrade() -> None:
    op.create_table(
        "audit",
        required("id", Id, primary_key=True),
        required("number", sa.BigInteger, sa.Identity()),
        tenant_id(),
        required("at", Moment, index=True),
        sa.Column("key_id", Id),
        required("action", sa.Text),
        sa.Column("target", Id),
        required("changes", JSONB),
        sa.Index("audit_of_tenant", "tenant_id", "number"),
        sa.Index("audit_of_target", "target", "number"),
    )
    op.create_table(
        "tombstones",
        tenant_id(primary_key=True),
        required("digest", Id, primary_key=True),
        required("erased_at", Moment, index=True),
    )
