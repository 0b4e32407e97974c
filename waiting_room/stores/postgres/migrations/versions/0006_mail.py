"""The limits and stops of e-mail, and the warning that a turn is near."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Id = sa.Text(collation="C")
required: Any = partial(sa.Column, nullable=False)


def upgrade() -> None:
    owner = partial(sa.ForeignKey, "tenants.id", ondelete="CASCADE")
    op.create_table(
        "sent_mails",
        required("ticket_id", Id, primary_key=True),
        required("delivery_id", sa.BigInteger, primary_key=True, autoincrement=False),
        required("tenant_id", Id, owner()),
        required("recipient", Id),
        required("created_at", sa.DateTime(timezone=True), server_default=sa.func.now()),
        sa.Index("sent_mails_to", "tenant_id", "recipient"),
    )
    op.create_table(
        "mail_stops",
        required("tenant_id", Id, owner(), primary_key=True),
        required("recipient", Id, primary_key=True),
    )
    is_mail = sa.text("platform = 'email'")
    op.create_index("devices_by_mail", "devices", ["ticket_id"], postgresql_where=is_mail)
    op.add_column("tickets", sa.Column("warning", sa.Text))
