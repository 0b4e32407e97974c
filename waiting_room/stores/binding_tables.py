"""The table that says which deployment the database belongs to. It has one row."""

from sqlalchemy import Integer, Text
from sqlmodel import SQLModel

from waiting_room.stores.postgres.columns import column


class BindingRow(SQLModel, table=True):
    __tablename__ = "binding"

    id: int = column(Integer, primary_key=True, autoincrement=False, default=1)
    deployment_id: str = column(Text)
    generation: int = column(Integer)
    secret_ids: str = column(Text)
    """Separated by spaces, as are the retired ones."""
    retired_ids: str = column(Text)
