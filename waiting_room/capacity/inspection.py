"""Valkey's copy of a queue, read whether or not it serves, to compare history with it."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import msgpack

from waiting_room.capacity.codec import Entry, unpack_entry
from waiting_room.capacity.scripts import Restoring, Scripts


class QueueCopy(NamedTuple):
    is_serving: bool
    is_deleted: bool
    tenant_id: str
    document: str
    """The settings, as JSON."""
    version: int
    epoch: int
    seq: int
    trimmed_seq: int
    """History has said that it holds the records up to this one."""
    totals: dict[str, int]
    levers: dict[str, Any]
    waiting: int
    active: int
    now_ms: int

    def is_ahead_of(self, history_epoch: int, history_seq: int) -> bool:
        """Whether history lacks something that it once committed."""
        return (self.epoch, self.trimmed_seq) > (history_epoch, history_seq)


class Inspection:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def summary(self, queue_id: str) -> QueueCopy | None:
        packed = await self._scripts.run("inspect", queue_id, {"step": "summary"})
        return QueueCopy(**msgpack.unpackb(packed)) if packed else None

    async def tickets(self, queue_id: str) -> AsyncIterator[dict[str, list[Any]]]:
        """Pages of packed fields by member. A ticket may come twice."""
        cursor = "0"
        while True:
            cursor, tickets = await self._step(queue_id, "tickets", cursor=cursor)
            if tickets:
                yield dict(tickets)
            if cursor == "0":
                return

    async def absent(self, queue_id: str, members: Sequence[str]) -> list[str]:
        return list(await self._step(queue_id, "absent", members=members))

    async def doubt_devices(self, queue_id: str, members: Sequence[str]) -> None:
        await self._step(queue_id, "doubt_devices", members=members)

    async def records(self, queue_id: str, after_seq: int, through_seq: int) -> list[Entry]:
        """The first entries of that range."""
        span = {"after_seq": after_seq, "through_seq": through_seq}
        return list(map(unpack_entry, await self._step(queue_id, "records", **span)))

    async def _step(self, queue_id: str, step: str, **args: Any) -> Any:
        if not (packed := await self._scripts.run("inspect", queue_id, args | {"step": step})):
            raise Restoring
        return msgpack.unpackb(packed)
