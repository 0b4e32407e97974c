"""The record, kept in both stores, of which deployment they belong to and of its secrets."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from sqlalchemy import Integer, Text, text, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel import SQLModel, select

from waiting_room.stores.postgres.columns import column
from waiting_room.stores.postgres.database import Database
from waiting_room.stores.postgres.migrate import known_revisions
from waiting_room.stores.valkey import (
    BINDING_KEY,
    OutOfMemory,
    Script,
    ValkeyClient,
    ValkeyUnavailable,
)
from waiting_room.stores.valkey.requirements import PATIENCE_SECONDS

BIND = Script((Path(__file__).parent / "bind.lua").read_text())
MAX_TRIES = 10
FIELDS = ("deployment", "generation", "secrets", "retired")
COLUMNS = ("deployment_id", "generation", "secret_ids", "retired_ids")


class BindingRow(SQLModel, table=True):
    """It has one row."""

    __tablename__ = "binding"

    id: int = column(Integer, primary_key=True, autoincrement=False, default=1)
    deployment_id: str = column(Text)
    generation: int = column(Integer)
    secret_ids: str = column(Text)
    """Separated by spaces, as are the retired ones."""
    retired_ids: str = column(Text)


_ROW = select(*(getattr(BindingRow, name) for name in COLUMNS))


@dataclass(frozen=True)
class Binding:
    deployment_id: str
    generation: int = 0
    """Rises when secrets are dropped, so that a store from before cannot bring them back."""
    secret_ids: frozenset[str] = frozenset()
    """The key ids, as tokens show them, of the secrets with which an instance may start."""
    retired_ids: frozenset[str] = frozenset()
    """Of those with which one that is running may go on."""

    @classmethod
    def parse(cls, deployment_id: str, generation: int | str, secrets: str, retired: str) -> Self:
        return cls(
            deployment_id, int(generation), frozenset(secrets.split()), frozenset(retired.split())
        )

    def values(self) -> tuple[str, int, str, str]:
        secrets, retired = (" ".join(sorted(ids)) for ids in (self.secret_ids, self.retired_ids))
        return self.deployment_id, self.generation, secrets, retired

    def merged(self, other: "Binding | None") -> "Binding":
        """Either store may have come back from an earlier time."""
        if other is None or other.generation < self.generation:
            return self
        if other.generation > self.generation:
            return other
        return replace(
            self,
            secret_ids=self.secret_ids | other.secret_ids,
            retired_ids=self.retired_ids | other.retired_ids,
        )

    def with_secret(self, secret_id: str) -> "Binding":
        return replace(self, secret_ids=self.secret_ids | {secret_id})

    def with_only(self, secret_id: str, *, retire_others: bool) -> "Binding":
        others = (self.secret_ids | self.retired_ids) - {secret_id}
        retired = others if retire_others else frozenset()
        return Binding(self.deployment_id, self.generation + 1, frozenset([secret_id]), retired)


async def read_valkey(valkey: ValkeyClient) -> Binding | None:
    values = await valkey.command("HMGET", BINDING_KEY, *FIELDS, timeout_seconds=PATIENCE_SECONDS)
    return Binding.parse(*(value.decode() for value in values)) if values[0] else None


async def write_valkey(valkey: ValkeyClient, binding: Binding) -> Binding:
    """Merges it in, and returns what Valkey then holds. Another deployment's is left as it is."""
    for _ in range(MAX_TRIES):
        held = await read_valkey(valkey)
        wanted = binding.merged(held)
        if held and (held.deployment_id != binding.deployment_id or held == wanted):
            return held
        before = held.values() if held else [""] * len(FIELDS)
        if await valkey.run(
            BIND, [BINDING_KEY], *before, *wanted.values(), timeout_seconds=PATIENCE_SECONDS
        ):
            return wanted
    raise ValkeyUnavailable("its binding keeps changing")


async def has_table(connection: AsyncConnection, name: str) -> bool:
    return await connection.scalar(text("SELECT to_regclass(:name)"), {"name": name}) is not None


async def read_postgres(database: Database) -> Binding | None:
    async with database.transaction() as connection:
        if not await has_table(connection, "binding"):
            return None
        row = (await connection.execute(_ROW)).first()
    return Binding.parse(*row) if row else None


async def write_postgres(database: Database, binding: Binding) -> Binding:
    """As `write_valkey`."""
    if (held := await read_postgres(database)) and held == binding:
        return held
    async with database.transaction() as connection:
        first = insert(BindingRow).values(id=1, **_columns(binding)).on_conflict_do_nothing()
        await connection.execute(first)
        held = Binding.parse(*(await connection.execute(_ROW.with_for_update())).one())
        wanted = binding.merged(held)
        if held.deployment_id != binding.deployment_id or held == wanted:
            return held
        await connection.execute(update(BindingRow).values(_columns(wanted)))
    return wanted


def _columns(binding: Binding) -> dict[str, object]:
    return dict(zip(COLUMNS, binding.values(), strict=True))


def migrated_key(database: Database) -> str:
    """Marks that Postgres has this release's schema, so an instance may start without it."""
    address = urlsplit(database.dsn)
    place = f"{address.netloc.rpartition('@')[2]}{address.path}"
    return f"wr:migrated:{hashlib.sha256(place.encode()).hexdigest()[:16]}:{known_revisions()[-1]}"


async def note_migrated(valkey: ValkeyClient, database: Database) -> None:
    with suppress(OutOfMemory):
        await valkey.command("SET", migrated_key(database), 1)
