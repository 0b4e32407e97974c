"""The stream in which a queue's changes wait for history."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from waiting_room.capacity.scripts import Scripts

Entry = tuple[int, list[list[Any]]]
"""One script call's time and records: [seq, type, member, ticket's fields, detail]."""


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
        return Records(reply[0], reply[1], reply[2], [msgpack.unpackb(each) for each in reply[3:]])

    async def trim(self, queue_id: str, records: Records, ended: Sequence[str]) -> int:
        """Drops what history now holds, and returns how many records are left."""
        args = {
            "epoch": records.epoch,
            "recorded": records.recorded,
            "seq": records.entries[-1][1][-1][0],
            "ended": ended,
        }
        return int(await self._scripts.run("trim_records", queue_id, args))
