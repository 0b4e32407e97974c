"""Copies the tables out of Postgres and into it.

With COPY, and our own migrations for the schema. `pg_dump` would have to be installed, and what it
writes cannot be restored to an older Postgres than itself.
"""

from typing import Any, BinaryIO, cast
from zipfile import ZipFile

import asyncpg
from alembic import command
from sqlalchemy import Connection, MetaData, Table, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from waiting_room.errors import SetupError
from waiting_room.model.times import format_time
from waiting_room.stores.binding import BindingRow
from waiting_room.stores.postgres.database import Database
from waiting_room.stores.postgres.migrate import (
    MIGRATION_LOCK,
    alembic_config,
    current_revision,
    known_revisions,
)
from waiting_room_admin.backup.archive import FORMAT, Manifest, member_of, unwritable

COPY_SECONDS = 6 * 3600
# A managed server may have limits of its own, meant for ordinary queries.
NO_SERVER_LIMITS = (
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0; "
    "SET LOCAL DateStyle = ISO"
)
SEQUENCES = (
    "SELECT sequencename, last_value FROM pg_sequences "
    "WHERE schemaname = current_schema() AND last_value IS NOT NULL"
)


async def require_current_schema(database: Database) -> None:
    """Migrating first would yield a backup that the release in use cannot restore."""
    async with database.transaction() as connection:
        revision = await connection.run_sync(current_revision)
    if revision is None:
        raise SetupError("The database holds no data. Check WAITING_ROOM_DATABASE_URL.")
    if revision < (wanted := known_revisions()[-1]):
        raise SetupError(
            f"The database is at schema {revision}, and this release has {wanted}. "
            "Back up with the release that runs on it, before you upgrade."
        )


async def dump(database: Database, archive: ZipFile, secret_id: str) -> Manifest:
    """Every table as it was at one moment. Writers are not held up."""
    async with database.transaction(COPY_SECONDS) as connection:
        await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        driver = await _driver_of(connection)
        created_at = await driver.fetchval("SELECT now()")
        rows = {
            table.name: await _copy_out(driver, table.name, archive)
            for table in await connection.run_sync(_tables)
        }
        return Manifest(
            format=FORMAT,
            created_at=format_time(created_at),
            revision=await connection.run_sync(current_revision) or "",
            secret_id=secret_id,
            rows=rows,
            sequences={row[0]: row[1] for row in await driver.fetch(SEQUENCES)},
        )


async def load(database: Database, archive: ZipFile, manifest: Manifest) -> None:
    """In one transaction: the schema as it was, the rows, and then any later migrations."""
    async with database.transaction(COPY_SECONDS) as connection:
        await connection.execute(
            text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": MIGRATION_LOCK}
        )
        driver = await _driver_of(connection)
        await connection.run_sync(_upgrade, manifest.revision)
        for table in await connection.run_sync(_empty_tables, manifest):
            with archive.open(member_of(table.name)) as member:
                await driver.copy_to_table(table.name, source=cast(BinaryIO, member))
            # The first queries, which rebuild the lines, need statistics.
            await connection.exec_driver_sql(f'ANALYZE "{table.name}"')
        await driver.executemany(
            "SELECT setval(to_regclass(quote_ident($1)), $2)", manifest.sequences.items()
        )
        await connection.run_sync(_upgrade, "head")


async def _driver_of(connection: AsyncConnection) -> "asyncpg.Connection[Any]":
    """Call it after the first statement, with which the transaction begins."""
    driver = (await connection.get_raw_connection()).driver_connection
    assert isinstance(driver, asyncpg.Connection)
    await driver.execute(NO_SERVER_LIMITS)
    return driver


async def _copy_out(driver: "asyncpg.Connection[Any]", table: str, archive: ZipFile) -> int:
    async def write(chunk: bytes) -> None:
        try:
            member.write(chunk)
        except OSError as error:  # or it would be taken for a lost connection
            raise unwritable("the backup", error) from None

    with archive.open(member_of(table), "w", force_zip64=True) as member:
        status = await driver.copy_from_table(table, output=write)
    return int(status.removeprefix("COPY "))


def _tables(connection: Connection) -> list[Table]:
    """Each after those that it refers to."""
    schema = MetaData()
    schema.reflect(connection)
    return [table for table in schema.sorted_tables if table.name != "alembic_version"]


def _empty_tables(connection: Connection, manifest: Manifest) -> list[Table]:
    tables = [table for table in _tables(connection) if table.name in manifest.rows]
    # A database that was only ever started on takes the backup's binding in place of its own.
    for table in _tables(connection):
        if table.name == BindingRow.__tablename__:
            connection.execute(table.delete())
    if any(connection.execute(select(table).limit(1)).first() for table in tables):
        raise not_empty("The database")
    if current_revision(connection) != manifest.revision:
        raise SetupError(
            "The database already has a later schema than the backup. Restore into one that "
            "no other command has used yet."
        )
    return tables


def not_empty(store: str) -> SetupError:
    return SetupError(
        f"{store} is not empty, and nothing was restored. "
        "Use a new --data-dir, or a new database and an empty Valkey."
    )


def _upgrade(connection: Connection, revision: str) -> None:
    if revision != "head" and (current_revision(connection) or "") >= revision:
        return
    config = alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)
