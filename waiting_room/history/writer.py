"""Writes a batch of a queue's records: tickets, events, devices and sums, a statement for each."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.capacity.codec import INDEX, Entry, Record
from waiting_room.history.rollup import Rollup
from waiting_room.history.sql import SQL
from waiting_room.history.ticket_columns import write_tickets
from waiting_room.model.ids import ticket_id_of

REASON, ENDED_AT = INDEX["reason"], INDEX["ended_at"]


class HistoryBatch:
    """Records sorted by where they go. Those up to `after_seq` are in history already."""

    def __init__(self, queue_id: str, entries: Iterable[Entry], after_seq: int) -> None:
        self.queue_id = queue_id
        self.ended: list[str] = []
        """The members that ended, whether history knew it or not."""
        self.levers: dict[str, Any] | None = None
        self._events: list[tuple[int, str | None, str, int, str | None, str | None]] = []
        self._fields: dict[str, list[Any]] = {}
        self._seqs: dict[str, int] = {}
        self._idempotency_keys: dict[str, str] = {}
        self._devices: dict[tuple[str, str], tuple[Any, ...]] = {}
        self._erasures: list[tuple[str, int]] = []
        self._rollup = Rollup()
        for at_ms, records in entries:
            # A script call's records are one entry, so history has all of them or none.
            if records[-1].seq > after_seq:
                self._rollup.add(at_ms, records)
            for record in records:
                seq, member, fields = record.seq, record.member or "", record.fields
                has_ended = fields and len(fields) > ENDED_AT and fields[ENDED_AT]
                if has_ended:
                    self.ended.append(member)
                if seq <= after_seq:
                    continue
                if fields:
                    self._fields[member] = fields
                    self._seqs.setdefault(member, seq)
                reason = (fields[REASON] or None) if has_ended else None
                kept = self._take_detail(record, at_ms)
                self._events.append((seq, member or None, record.kind, at_ms, reason, kept))

    def _take_detail(self, record: Record, at_ms: int) -> str | None:
        """Returns the part that stays with the event, which is never anything personal."""
        kind, member, detail = record.kind, record.member or "", record.detail
        if detail is None:
            return None
        if "replay" in detail:
            self._idempotency_keys[member] = detail["replay"]
            return None
        if kind == "subject.erased":
            self._erasures.append((detail["subject"], record.seq))
            return None
        if kind.startswith("device."):
            device = (ticket_id_of(self.queue_id, member), detail["installation_id"])
            values = (detail.get(name) for name in ("platform", "token", "locale"))
            self._devices[device] = (*device, *values, at_ms)
            return None
        self.levers = detail.get("levers", self.levers)
        return orjson.dumps(detail).decode()

    @property
    def last_seq(self) -> int | None:
        return self._events[-1][0] if self._events else None

    def type_counts(self) -> Counter[str]:
        return Counter(event[2] for event in self._events)

    async def write(self, connection: AsyncConnection, tenant_id: str) -> None:
        prefix = ticket_id_of(self.queue_id, "")
        run = connection.exec_driver_sql
        if self._fields:
            tickets = (self._fields, self._seqs, self._idempotency_keys)
            await write_tickets(connection, tenant_id, self.queue_id, *tickets)
        await run(SQL["write_events"], (self.queue_id, prefix, *zip(*self._events, strict=True)))
        await self._rollup.write(connection, self.queue_id)
        if self._devices:
            await run(SQL["write_devices"], tuple(zip(*self._devices.values(), strict=True)))
        for subject, seq in self._erasures:
            await run(SQL["erase_subject"], (tenant_id, self.queue_id, subject, seq))
