"""Which tenants and queues Valkey has seen removed, which an older Postgres would bring back."""

import hashlib
import time

from waiting_room.stores.valkey import Script, ValkeyClient

KEY = "wr:removed"
MAX_KEPT = 20_000
NOTE = Script(
    "#!lua flags=allow-oom\nredis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])\n"
    "return redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[3] - 1)"
)


def removal_digest(removed_id: str) -> str:
    """Nothing that is left of a removed tenant names it."""
    return hashlib.sha256(removed_id.encode()).hexdigest()[:24]


class Removals:
    def __init__(self, valkey: ValkeyClient) -> None:
        self._valkey = valkey

    async def note(self, removed_id: str) -> None:
        await self._valkey.run(NOTE, [KEY], time.time(), removal_digest(removed_id), MAX_KEPT)

    async def undo(self, removed_id: str) -> None:
        await self._valkey.command("ZREM", KEY, removal_digest(removed_id))

    async def has(self, removed_id: str) -> bool:
        return await self._valkey.command("ZSCORE", KEY, removal_digest(removed_id)) is not None
