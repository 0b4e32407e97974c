"""The stream in which a queue's changes wait for history."""

from collections.abc import Sequence
from typing import NamedTuple

import msgpack

from waiting_room.capacity.codec import Entry, unpack_entry
from waiting_room.capacity.scripts import Scripts


class Records(NamedTuple):
    epoch: int
    """Rises with each restore. Records of an earlier epoch describe a past that was given up."""
    recorded: int
    trimmed_seq: int
    """History has said that it holds the records up to this one."""
    entries: list[Entry]


class RecordStream:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def peek(self, queue_id: str, limit: int) -> Records | None:
        reply = await self._scripts.run("peek_records", queue_id, {"most": limit})
        if not reply:
            return None
        epoch, recorded, trimmed_seq, *packed = reply
        entries = [unpack_entry(msgpack.unpackb(each)) for each in packed]
        return Records(epoch, recorded, trimmed_seq, entries)

    async def trim(self, queue_id: str, records: Records, ended: Sequence[str]) -> int:
        """Drops what history now holds, and returns how many records are left."""
        args = {
            "epoch": records.epoch,
            "recorded": records.recorded,
            "seq": records.entries[-1][1][-1].seq,
            "ended": ended,
        }
        return int(await self._scripts.run("trim_records", queue_id, args))
