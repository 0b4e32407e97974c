"""What is remembered of recipients. Each is a keyed hash, never the address."""

from datetime import datetime

from sqlalchemy import BigInteger, Index
from sqlmodel import SQLModel

from waiting_room.stores.postgres.columns import Id, column, created_at, tenant_reference


class SentMailRow(SQLModel, table=True):
    """A mail that counts towards the limits, from its first attempt."""

    __tablename__ = "sent_mails"
    __table_args__ = (Index("sent_mails_to", "tenant_id", "recipient"),)

    ticket_id: str = column(Id, primary_key=True)
    delivery_id: int = column(BigInteger, primary_key=True, autoincrement=False)
    tenant_id: str = tenant_reference()
    recipient: str = column(Id)
    created_at: datetime = created_at()


class MailStopRow(SQLModel, table=True):
    __tablename__ = "mail_stops"

    tenant_id: str = tenant_reference(primary_key=True)
    recipient: str = column(Id, primary_key=True)
