"""Turns a delivery into a webhook call."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import orjson

from waiting_room.dispatchers.channel import Outcome
from waiting_room.dispatchers.channels.webhook import WebhookCall, WebhookChannel
from waiting_room.dispatchers.courier import OpenChannels
from waiting_room.dispatchers.endpoints import Endpoints
from waiting_room.dispatchers.ledger import Leased, Ledger
from waiting_room.model.event import Event, EventData
from waiting_room.model.ids import event_id_of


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


class WebhookCourier:
    concurrency = 16
    no_recipient = "The webhook was deleted or disabled."

    def __init__(
        self,
        endpoints_of: Callable[[str], Endpoints],
        ledger: Ledger,
        channels: OpenChannels,
        make_channel: Callable[[], WebhookChannel],
    ) -> None:
        self._endpoints_of, self._ledger = endpoints_of, ledger
        self._channels, self._make_channel = channels, make_channel

    async def load(self, batch: Sequence[Leased]) -> Mapping[int, WebhookJob]:
        rows = await self._ledger.run("load_calls", [delivery.id for delivery in batch])
        return {row["id"]: WebhookJob(**row) for row in rows}

    async def deliver(self, delivery: Leased, job: WebhookJob) -> Outcome:
        data = EventData(
            ticket_id=job.ticket_id,
            queue_id=delivery.queue_id,
            subject=job.subject,
            reason=job.reason,
            metadata=orjson.loads(job.metadata or "null"),
        )
        event_id = event_id_of(delivery.queue_id, delivery.event_seq)
        body = Event(id=event_id, type=job.type, timestamp=job.at, data=data).model_dump_json()
        secrets = (
            self._endpoints_of(delivery.tenant_id).unseal(delivery.recipient, job.sealed).in_use()
        )
        channel = await self._channels.get(delivery.destination, self._make_channel)
        return await channel.attempt(WebhookCall(job.url, secrets, event_id, body.encode()))

    async def forget(self, delivery: Leased, job: WebhookJob, outcome: Outcome) -> None:
        await self._endpoints_of(delivery.tenant_id).disable(delivery.recipient)
