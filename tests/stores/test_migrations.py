import importlib
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.ext.asyncio import create_async_engine
from sqlmodel import SQLModel

import waiting_room
from waiting_room.stores import binding  # noqa: F401, for its table


async def test_the_migrations_build_the_tables_that_the_code_declares(deployment, tenant):
    root = Path(waiting_room.__file__).parent
    for file in root.rglob("*tables.py"):
        importlib.import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
    url = deployment.environment["database_url"].replace("postgresql:", "postgresql+asyncpg:")
    engine = create_async_engine(url)
    async with engine.connect() as connection:
        differences = await connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), SQLModel.metadata)
        )
    await engine.dispose()
    assert differences == []
