"""What tells the stores apart when one of them has gone back in time."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "removed_tenants", sa.Column("digest", sa.Text(collation="C"), primary_key=True)
    )
    op.add_column("queues", sa.Column("lost_through_seq", sa.BigInteger))
