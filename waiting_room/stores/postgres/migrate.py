"""Brings a database to this release's schema. Any number of instances may try at once."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, text

from waiting_room.stores.postgres.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"
MIGRATION_LOCK = 0x57524D47
MIGRATION_SECONDS = 600


def alembic_config() -> "Config":
    # Imported late: only the process that migrates should carry Alembic.
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def known_revisions() -> list[str]:
    """Oldest first. A file's name starts with its revision."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def current_revision(connection: Connection) -> str | None:
    if connection.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


async def revision_of(database: Database) -> str | None:
    async with database.transaction() as connection:
        return await connection.run_sync(current_revision)


def _upgrade(connection: Connection) -> None:
    from alembic import command

    config = alembic_config()
    config.attributes["connection"] = connection
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": MIGRATION_LOCK})
    command.upgrade(config, "head")


async def migrate(database: Database) -> None:
    # A later release may have gone further. Its migrations leave this release working.
    if (await revision_of(database) or "") >= known_revisions()[-1]:
        return
    async with database.transaction(MIGRATION_SECONDS) as connection:
        await connection.run_sync(_upgrade)
