"""Which tenants and queues Postgres has, for requests that name one which Valkey lacks.

Anyone can make up an id, so each must not cost a query. A process reads all ids at once, and keeps
them for a second, or until a creation on any instance changes the stamp in Valkey.
"""

import secrets

from sqlalchemy import Executable

from waiting_room.cache import Cache
from waiting_room.stores.postgres.database import VISITOR_TIMEOUT_SECONDS, Database
from waiting_room.stores.valkey import Script, ValkeyClient

KEPT_SECONDS = 1
STAMP_KEY = "wr:directory"
STAMP = Script(
    "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], unpack(ARGV))\n"
    "return redis.call('GET', KEYS[1])"
)


class Directory:
    def __init__(self, database: Database, valkey: ValkeyClient, query: Executable) -> None:
        """`query` lists each id with the id of its tenant."""
        self._query = query
        self._database = database
        self._valkey = valkey
        self._owners = Cache(self._read_owners, ttl_seconds=KEPT_SECONDS, size=1)

    async def owner_of(self, tenant_or_queue_id: str) -> str | None:
        stamp = await self._valkey.run(STAMP, [STAMP_KEY], secrets.token_hex(8), "NX")
        return (await self._owners.get(stamp.decode())).get(tenant_or_queue_id)

    async def changed(self) -> None:
        """Call it once a creation or a deletion is committed."""
        await self._valkey.run(STAMP, [STAMP_KEY], secrets.token_hex(8))

    async def _read_owners(self, _stamp: str) -> dict[str, str]:
        async with self._database.transaction(VISITOR_TIMEOUT_SECONDS) as connection:
            return {row[0]: row[1] for row in await connection.execute(self._query)}
