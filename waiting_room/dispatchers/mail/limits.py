"""How much mail a visitor can cause. A ticket's three addresses are the channel's `max_tokens`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.mail.stops import Recipient
from waiting_room.dispatchers.push_settings import PUSH_CHANNELS, no_credentials
from waiting_room.dispatchers.sql import SQL
from waiting_room.errors import Conflict, RateLimited, Unavailable
from waiting_room.stores.postgres.database import VISITOR_TIMEOUT_SECONDS, Database
from waiting_room.stores.valkey import Script, ValkeyClient
from waiting_room.tenants import Tenants
from waiting_room.tenants.hash_key import HashKey
from waiting_room.tokens import Keyring

MAILS_PER_TICKET = 6
MAILS_PER_RECIPIENT_AND_DAY = 10
MAX_CONCURRENT_QUERIES = 2
REASONS = {
    "stopped": "The recipient has stopped these mails.",
    "ticket": f"The ticket has had its {MAILS_PER_TICKET} mails.",
    "recipient": f"The recipient has had {MAILS_PER_RECIPIENT_AND_DAY} mails within a day.",
}
_COUNT_ADDRESS = Script((Path(__file__).parent / "count_address.lua").read_text())


class NewAddresses:
    def __init__(
        self,
        database: Database,
        valkey: ValkeyClient,
        tenants: Tenants,
        keyring: Keyring,
        per_hour: int,
    ) -> None:
        self._database, self._valkey, self._tenants = database, valkey, tenants
        self._keyring, self._per_hour = keyring, per_hour
        self._turns = asyncio.Semaphore(MAX_CONCURRENT_QUERIES)

    async def check(self, tenant_id: str, address: str, client: str | None) -> Recipient:
        """Raises a Problem for an address that may not be registered. A backend has no `client`."""
        tenant = await self._tenants.get(tenant_id, max_age_seconds=0)
        key = HashKey.of(self._keyring, tenant)
        if key is None or ChannelName.EMAIL not in tenant.config.get(PUSH_CHANNELS, ()):
            raise Conflict(no_credentials(ChannelName.EMAIL), code="email_not_set_up")
        mailbox = Recipient.of(key, tenant_id, address)
        if client is not None:
            keys = [f"wr:mail:v1:{key.digest('client', client)}"]
            if wait := await self._valkey.run(
                _COUNT_ADDRESS, keys, mailbox.recipient, self._per_hour
            ):
                raise RateLimited("Too many new e-mail addresses from this network.", wait)
        # Only to tell the visitor: each delivery looks again.
        with suppress(Unavailable):
            async with self.turn():
                if await mailbox.has_stopped(self._database):
                    raise Conflict("This address has stopped our mails.", code="address_stopped")
        return mailbox

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Leaves most of the pool to key-holders, however often visitors ask."""
        try:
            async with asyncio.timeout(2 * VISITOR_TIMEOUT_SECONDS), self._turns:
                yield
        except TimeoutError:
            raise Unavailable("History is busy. Try again shortly.") from None


async def count_mail(
    database: Database, mailbox: Recipient, ticket_id: str, delivery_id: int
) -> str | None:
    """Counts a delivery once, however often it is tried, or says why it may not be sent."""
    limits = (MAILS_PER_TICKET, MAILS_PER_RECIPIENT_AND_DAY)
    async with database.transaction() as connection:
        # A statement of its own, so that the count sees what the last holder wrote.
        await connection.exec_driver_sql(SQL["lock_mail_counts"], (ticket_id, mailbox.recipient))
        values = (*mailbox, ticket_id, delivery_id, *limits)
        reason = (await connection.exec_driver_sql(SQL["count_mail"], values)).scalar_one()
    return REASONS.get(reason)
