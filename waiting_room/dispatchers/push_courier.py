"""Turns a delivery into a push, if what it would say is still true."""

import asyncio
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any, NamedTuple

from waiting_room.capacity.engine import Engine
from waiting_room.dispatchers.channel import Channel, Outcome, Verdict
from waiting_room.dispatchers.courier import Backoff, Courier
from waiting_room.dispatchers.lanes import Lane
from waiting_room.dispatchers.ledger import Leased, Ledger
from waiting_room.dispatchers.links import device_code
from waiting_room.dispatchers.providers import PROVIDERS, SealedAccount
from waiting_room.dispatchers.push import Push, PushData
from waiting_room.dispatchers.push_settings import no_credentials
from waiting_room.dispatchers.rules import RULES
from waiting_room.dispatchers.texts import Facts, PushMessages, write_alert, write_link
from waiting_room.errors import NotFound
from waiting_room.history.reader import History
from waiting_room.i18n import language_of
from waiting_room.model.ids import event_id_of
from waiting_room.model.stored import read_stored
from waiting_room.model.ticket import TicketState, token_digest
from waiting_room.model.times import from_ms
from waiting_room.tenants.hash_key import HashKey
from waiting_room.tokens import Keyring

MILESTONE_LIFETIME = timedelta(minutes=15)
ENDINGS = ("session_expired", "cancelled", "expired")
ENDING_LIFETIME = timedelta(days=1)
# Data is never cut, so a link must leave room for the rest of the payload.
MAX_LINK_BYTES = 1_500

_parse_messages = lru_cache(maxsize=256)(partial(read_stored, PushMessages))


class PushJob(NamedTuple):
    id: int
    type: str
    at: datetime
    reason: str | None
    ticket_id: str
    queue_name: str
    external_id: str | None
    token: str
    locale: str | None
    registered_at: datetime
    is_overtaken: bool
    sealed: str | None = None
    messages: str = "{}"
    hash_key: str = ""


class News(NamedTuple):
    """What is true of a ticket now, and until when."""

    kind: Any
    true_until: datetime
    position: int | None = None
    label: str | None = None
    session_expires_at: datetime | None = None
    claim_by: datetime | None = None


class PushCourier(Courier[PushJob]):
    no_recipient = "The device was removed."

    def __init__(
        self,
        ledger: Ledger,
        backoff: Backoff,
        name: str,
        engine: Engine,
        history: History,
        open_provider: Callable[[SealedAccount], Channel[Push]],
        keyring: Keyring,
        base_url: str,
    ) -> None:
        super().__init__(ledger, backoff)
        self._name, self._engine, self._history = name, engine, history
        self._open_provider = open_provider
        self._keyring, self._base_url = keyring, base_url
        self.concurrency = PROVIDERS[name].concurrency
        self._one_deletion_at_a_time = asyncio.Lock()

    async def load(self, batch: Sequence[Leased]) -> Mapping[int, PushJob]:
        tenant_ids = {row.id: row.tenant_id for row in batch}
        rows = await self.ledger.run("load_pushes", list(tenant_ids))
        found = await self.ledger.run("load_push_settings", set(tenant_ids.values()), self._name)
        settings = {tenant_id: rest for tenant_id, *rest in found}
        return {row["id"]: PushJob(*row, *settings.get(tenant_ids[row["id"]], ())) for row in rows}

    async def deliver(self, row: Leased, job: PushJob) -> Outcome:
        if job.sealed is None:
            return Outcome(Verdict.SKIPPED, no_credentials(self._name))
        account = (row.tenant_id, self._name, job.sealed)
        # A connection carries only so many requests at once, so the urgent lane has its own.
        key = (account, RULES[job.type].lane is Lane.URGENT)
        channel = await self._channel(key, partial(self._open_provider, account))
        news = await self._news(row, job)
        if isinstance(news, str):
            return Outcome(Verdict.SKIPPED, news)
        if news.true_until <= datetime.now(UTC):
            return Outcome(Verdict.SKIPPED, "The news is too old to be of use.")
        return await self._send(channel, row, job, news)

    async def _send(self, channel: Channel[Push], row: Leased, job: PushJob, news: News) -> Outcome:
        return await channel.attempt(self._write(row, job, news))

    async def forget(self, row: Leased, job: PushJob, outcome: Outcome) -> None:
        if outcome.gone_since and job.registered_at > outcome.gone_since:
            return  # the app has registered this token again since
        device = (row.tenant_id, job.ticket_id, row.recipient)
        with suppress(NotFound):
            if await self._engine.remove_device(*device, token=job.token) is None:
                return
        async with self._one_deletion_at_a_time:
            await self._history.remove_device(*device, job.token)

    async def _news(self, row: Leased, job: PushJob) -> News | str:
        """A string says why there is none."""
        kind = RULES[job.type].push
        if kind == "admitted":
            ticket_state = await self._ticket_state(row, job)
            if ticket_state is None or ticket_state.ticket.status != "admitted":
                return "The session had already ended."
            ticket = ticket_state.ticket
            deadlines = (ticket.session_expires_at_ms, ticket.claim_by_ms, ticket.idle_by_ms)
            ends, claim_by, idle_by = (from_ms(ms) if ms else None for ms in deadlines)
            earliest = min(filter(None, (ends, claim_by, idle_by)))
            return News(kind, earliest, None, ticket.label, ends, claim_by)
        if kind in ("position_changed", "turn_near"):
            if job.is_overtaken:
                return "The ticket had already reached a later milestone."
            ticket_state = await self._ticket_state(row, job)
            if ticket_state is None or ticket_state.position is None:
                return "The ticket was no longer waiting."
            return News(kind, job.at + MILESTONE_LIFETIME, ticket_state.position)
        return News(kind, job.at + ENDING_LIFETIME)

    async def _ticket_state(self, row: Leased, job: PushJob) -> TicketState | None:
        try:
            found = await self._engine.read(row.tenant_id, job.ticket_id)
        except NotFound:
            return None
        return found if isinstance(found, TicketState) else None

    def _link(self, row: Leased, job: PushJob, kind: str, messages: PushMessages) -> str:
        page = f"{self._base_url}/wait/{row.queue_id}"
        if not PROVIDERS[self._name].leads_to_ticket:
            ids = {"queueId": row.queue_id, "ticketId": job.ticket_id}
            values = ids | {"externalId": job.external_id, "type": kind}
            return write_link(messages.link, values) if messages.link else page
        if kind in ENDINGS:
            return page
        key = HashKey(self._keyring, row.tenant_id, job.hash_key)
        code = device_code(key, job.ticket_id, row.recipient, token_digest(job.token))
        return f"{page}#transfer={code}"

    def _write(self, row: Leased, job: PushJob, news: News) -> Push:
        messages = _parse_messages(job.messages)
        is_admission = news.kind == "admitted"
        seconds_left = (news.true_until - datetime.now(UTC)).total_seconds()
        facts = Facts(
            job.queue_name, seconds_left if is_admission else None, news.position, news.label
        )
        variant = "called" if news.label else job.reason
        title, body = write_alert(messages, job.locale, news.kind, variant, facts)
        link = self._link(row, job, news.kind, messages)
        data = PushData(
            event_id=event_id_of(row.queue_id, row.event_seq),
            type=news.kind,
            ticket_id=job.ticket_id,
            queue_id=row.queue_id,
            link=link if len(link.encode()) <= MAX_LINK_BYTES else None,
            reason=job.reason,
            position=str(news.position) if news.position else None,
            label=news.label,
            session_expires_at=news.session_expires_at,
            claim_by=news.claim_by,
        )
        return Push(
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{data.event_id}/{row.id}")),
            device_token=job.token,
            title=title,
            body=body,
            data=data.model_dump(mode="json", exclude_none=True),
            thread=job.ticket_id,
            urgent=RULES[job.type].lane is Lane.URGENT,
            expires_at=news.true_until,
            android_channel_id=messages.android_channel_id,
            language=language_of(job.locale),
        )
