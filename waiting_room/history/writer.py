"""Writes a batch of a queue's records: tickets, events, devices and sums, a statement for each."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice, zip_longest
from typing import Any

import orjson
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.history.rollup import Rollup
from waiting_room.history.sql import SQL
from waiting_room.model.ids import ticket_id_of
from waiting_room.model.ticket import Ticket

FIELDS = Ticket._fields[1:]
REASON, DEVICES, ENDED_AT = map(FIELDS.index, ("reason", "devices", "ended_at_ms"))


class HistoryBatch:
    """Records sorted by where they go. Those up to `after_seq` are in history already."""

    def __init__(
        self, queue_id: str, entries: Iterable[tuple[int, list[list[Any]]]], after_seq: int
    ) -> None:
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
            if records[-1][0] > after_seq:
                self._rollup.add(at_ms, records)
            for seq, kind, member, fields, *detail in records:
                # Unset fields at the end are left off, and a later release may add more.
                has_ended = fields and len(fields) > ENDED_AT and fields[ENDED_AT]
                if has_ended:
                    self.ended.append(member)
                if seq <= after_seq:
                    continue
                if fields:
                    self._fields[member] = fields
                    self._seqs.setdefault(member, seq)
                reason = (fields[REASON] or None) if has_ended else None
                kept = self._take_detail(seq, kind, member, at_ms, detail[0]) if detail else None
                self._events.append((seq, member or None, kind, at_ms, reason, kept))

    def _take_detail(
        self, seq: int, kind: str, member: str, at_ms: int, detail: dict[str, Any]
    ) -> str | None:
        """Returns the part that stays with the event, which is never anything personal."""
        if "replay" in detail:
            self._idempotency_keys[member] = detail["replay"]
            return None
        if kind == "subject.erased":
            self._erasures.append((detail["subject"], seq))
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
            await write_tickets(
                connection,
                tenant_id,
                self.queue_id,
                self._fields,
                self._seqs,
                self._idempotency_keys,
            )
        await run(SQL["write_events"], (self.queue_id, prefix, *zip(*self._events, strict=True)))
        await self._rollup.write(connection, self.queue_id)
        if self._devices:
            await run(SQL["write_devices"], tuple(zip(*self._devices.values(), strict=True)))
        for subject, seq in self._erasures:
            await run(SQL["erase_subject"], (tenant_id, self.queue_id, subject, seq))


async def write_tickets(
    connection: AsyncConnection,
    tenant_id: str,
    queue_id: str,
    fields: Mapping[str, list[Any]],
    seqs: Mapping[str, int],
    idempotency_keys: Mapping[str, str],
) -> None:
    """Each mapping is by member. Only a new row takes its seq and its idempotency key."""
    members = list(fields)
    known = islice(zip_longest(*fields.values()), len(FIELDS))
    columns = [[value or None for value in column] for column in known]
    # unnest fills a short array with nulls, so fields that no ticket has cost nothing.
    columns += [[]] * (len(FIELDS) - len(columns))
    del columns[DEVICES]
    keys = [idempotency_keys.get(member) for member in members] if idempotency_keys else []
    values = (members, [seqs.get(member, 0) for member in members], keys, *columns)
    prefix = ticket_id_of(queue_id, "")
    await connection.exec_driver_sql(SQL["write_tickets"], (queue_id, tenant_id, prefix, *values))
