"""Turns a delivery into a webhook call."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import orjson

from waiting_room.dispatchers.channel import Outcome
from waiting_room.dispatchers.channels.webhook import WebhookCall, WebhookChannel
from waiting_room.dispatchers.courier import Backoff, Courier
from waiting_room.dispatchers.endpoints import Endpoints
from waiting_room.dispatchers.ledger import Leased, Ledger
from waiting_room.model.event import Event, EventData
from waiting_room.model.ids import event_id_of
from waiting_room.stores.postgres.database import Database
from waiting_room.tokens import Keyring

Maker = Callable[[], WebhookChannel]


class WebhookJob(NamedTuple):
    id: int
    type: str
    at: datetime
    reason: str | None
    ticket_id: str
    subject: str | None
    metadata: str | None
    url: str
    sealed: str


class WebhookCourier(Courier[WebhookJob]):
    concurrency = 16
    no_recipient = "The webhook was deleted or disabled."

    def __init__(
        self, ledger: Ledger, backoff: Backoff, database: Database, keyring: Keyring, make: Maker
    ) -> None:
        super().__init__(ledger, backoff)
        self._endpoints_of, self._make_channel = partial(Endpoints, database, keyring), make

    async def load(self, batch: Sequence[Leased]) -> Mapping[int, WebhookJob]:
        rows = await self.ledger.run("load_calls", [row.id for row in batch])
        return {row["id"]: WebhookJob(**row) for row in rows}

    async def deliver(self, row: Leased, job: WebhookJob) -> Outcome:
        data = EventData(
            ticket_id=job.ticket_id,
            queue_id=row.queue_id,
            subject=job.subject,
            reason=job.reason,
            metadata=orjson.loads(job.metadata or "null"),
        )
        event_id = event_id_of(row.queue_id, row.event_seq)
        body = Event(id=event_id, type=job.type, timestamp=job.at, data=data).model_dump_json()
        secrets = self._endpoints_of(row.tenant_id).unseal(row.recipient, job.sealed).in_use()
        channel = await self._channel(row.destination, self._make_channel)
        return await channel.attempt(WebhookCall(job.url, secrets, event_id, body.encode()))

    async def forget(self, row: Leased, job: WebhookJob, outcome: Outcome) -> None:
        await self._endpoints_of(row.tenant_id).disable(row.recipient)
