"""Which deployment the database belongs to, and which secrets it knows."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "binding",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("deployment_id", sa.Text, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("secret_ids", sa.Text, nullable=False),
        sa.Column("retired_ids", sa.Text, nullable=False),
    )
