"""The packed ticket and the records: the only place that knows which field stands where.

Both are lists, which take less memory than maps. Lua has no null inside a list, so false stands for
a field that is unset. Unset fields at the end are left off, and a later release may append more.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_type_hints

from waiting_room.model.ticket import Ticket


class Field(NamedTuple):
    name: str
    """In scripts and in Postgres: the name in `Ticket`, without `_ms`."""
    kind: type
    default: Any
    is_time: bool


FIELDS = [
    Field(
        name.removesuffix("_ms"),
        (get_args(hint) or [hint])[0],
        Ticket._field_defaults[name],
        is_time=name.endswith("_ms"),
    )
    for name, hint in get_type_hints(Ticket).items()
    if name != "id"
]
INDEX = {field.name: index for index, field in enumerate(FIELDS)}
"""For loops that cannot afford a `Ticket` for each record."""
_DEFAULTS = [field.default for field in FIELDS]


def unpack_ticket(ticket_id: str, fields: Sequence[Any]) -> Ticket:
    values = [value or default for value, default in zip(fields, _DEFAULTS, strict=False)]
    return Ticket(ticket_id, *values)


def pack_ticket(ticket: Ticket) -> list[Any]:
    return [value or False for value in ticket[1:]]


class PackedDevice(NamedTuple):
    """One of a ticket's `devices`. Its token goes to history alone."""

    installation_id: str
    platform: str
    digest: str
    locale: str | None = None


def unpack_devices(ticket: Ticket) -> list[PackedDevice]:
    return [PackedDevice(*device[: len(PackedDevice._fields)]) for device in ticket.devices or ()]


class Record(NamedTuple):
    seq: int
    kind: str
    member: str | Literal[False]
    fields: Any
    """The packed ticket as it then was, or false."""
    detail: dict[str, Any] | None = None


Entry = tuple[int, list[Record]]
"""One script call's time and records."""


def unpack_entry(entry: Sequence[Any]) -> Entry:
    known = len(Record._fields)
    return entry[0], [Record(*record[:known]) for record in entry[1]]


def _lua_constants() -> dict[str, str]:
    def indexes(prefix: str, names: Iterable[str]) -> dict[str, str]:
        return {f"{prefix}.{name}": str(index) for index, name in enumerate(names, 1)}

    names = ["expires_at" if name == "session_expires_at" else name for name in INDEX]
    packed, unpacked = [], []
    for index, (name, default) in enumerate(zip(names, _DEFAULTS, strict=True), 1):
        packed.append((f"t.{name} ~= {default!r} and " if default else "") + f"t.{name} or false")
        unpacked.append(f"{name} = fields[{index}]" + (f" or {default!r}" if default else ""))
    lists: dict[str, Iterable[str]] = {
        "TICKET.PACKED": packed,
        "TICKET.UNPACKED": unpacked,
        "TICKET.TIMES": (str(index) for index, field in enumerate(FIELDS, 1) if field.is_time),
        "DEVICE.PACKED": (f"device.{name} or ''" for name in PackedDevice._fields),
        "RECORD.PACKED": Record._fields,
    }
    joined = {name: ", ".join(parts) for name, parts in lists.items()}
    return joined | indexes("TICKET", names) | indexes("DEVICE", PackedDevice._fields)


_LUA_CONSTANTS = _lua_constants()


def expand_constants(lua: str) -> str:
    """Writes out names such as `TICKET.status`, so that they cost a script nothing."""
    return re.sub(r"\b(TICKET|DEVICE|RECORD)\.\w+", lambda name: _LUA_CONSTANTS[name[0]], lua)
