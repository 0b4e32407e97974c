"""Turns a delivery into a webhook call."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import orjson

from waiting_room.dispatchers.channel import Outcome
from waiting_room.dispatchers.channels.webhook import WebhookCall, WebhookChannel
from waiting_room.dispatchers.courier import OpenChannels
from waiting_room.dispatchers.endpoints import Endpoints
from waiting_room.dispatchers.ledger import Claim, Ledger
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.model.event import Event, EventData
from waiting_room.model.ids import event_id_of
from waiting_room.services import Services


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
        self, services: Services, settings: DispatchSettings, ledger: Ledger, channels: OpenChannels
    ) -> None:
        self._endpoints_of = partial(Endpoints, services.database, services.keyring)
        self._ledger = ledger
        self._channels = channels
        self._make_channel = partial(
            WebhookChannel,
            services.settings.allow_private_targets,
            settings.dispatch_timeout_seconds,
        )

    async def load(self, claims: Sequence[Claim]) -> Mapping[int, WebhookJob]:
        rows = await self._ledger.run("load_calls", [claim.id for claim in claims])
        return {row["id"]: WebhookJob(**row) for row in rows}

    async def deliver(self, claim: Claim, job: WebhookJob) -> Outcome:
        data = EventData(
            ticket_id=job.ticket_id,
            queue_id=claim.queue_id,
            subject=job.subject,
            reason=job.reason,
            metadata=orjson.loads(job.metadata or "null"),
        )
        event_id = event_id_of(claim.queue_id, claim.event_seq)
        body = Event(id=event_id, type=job.type, timestamp=job.at, data=data).model_dump_json()
        secrets = self._endpoints_of(claim.tenant_id).unseal(claim.recipient, job.sealed).in_use()
        channel = await self._channels.get(claim.destination, self._make_channel)
        return await channel.attempt(WebhookCall(job.url, secrets, event_id, body.encode()))

    async def forget(self, claim: Claim, job: WebhookJob, outcome: Outcome) -> None:
        await self._endpoints_of(claim.tenant_id).disable(claim.recipient)
