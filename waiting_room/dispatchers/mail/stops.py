"""Recipients who want no more of a tenant's mail.

A stop link's code is `<tenant>.<recipient>.<proof>`, so it works after the address is erased.
"""

import hmac
import re
from typing import NamedTuple, Self

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select

from waiting_room.dispatchers.mail.tables import MailStopRow
from waiting_room.errors import NotFound
from waiting_room.stores.postgres.database import VISITOR_TIMEOUT_SECONDS, Database
from waiting_room.tenants import Tenants
from waiting_room.tenants.hash_key import HashKey
from waiting_room.tokens import Keyring

_CODE = re.compile(r"(n[0-9a-f]{16})\.([0-9a-f]{32})\.[0-9a-f]{32}")


class Recipient(NamedTuple):
    tenant_id: str
    recipient: str
    """A keyed hash of the mailbox."""

    @classmethod
    def of(cls, key: HashKey, tenant_id: str, address: str) -> Self:
        """Case and a `+tag` make no other mailbox."""
        name, _, domain = address.lower().rpartition("@")
        return cls(tenant_id, key.digest("mailbox", name.partition("+")[0], domain))

    @classmethod
    async def named_in(cls, code: str, tenants: Tenants, keyring: Keyring) -> Self:
        """Raises NotFound for a code that we did not make."""
        if found := _CODE.fullmatch(code):
            named, key = cls(*found.groups()), HashKey.of(keyring, await tenants.get(found[1]))
            if key and hmac.compare_digest(code, named.stop_code(key)):
                return named
        raise NotFound("There is no such link.")

    def stop_code(self, key: HashKey) -> str:
        return f"{self.tenant_id}.{self.recipient}.{key.digest('stop link', self.recipient)}"

    async def has_stopped(self, database: Database) -> bool:
        query = select(MailStopRow).filter_by(**self._asdict())
        return bool(await database.rows(query, VISITOR_TIMEOUT_SECONDS))

    async def stop(self, database: Database) -> None:
        await database.execute(insert(MailStopRow).values(self._asdict()).on_conflict_do_nothing())

    async def resume(self, database: Database) -> None:
        await database.execute(delete(MailStopRow).filter_by(**self._asdict()))
