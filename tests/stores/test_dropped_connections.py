import asyncpg
import pytest

from waiting_room.stores.postgres.database import Database


async def test_a_statement_whose_connection_is_dropped_between_two_steps_is_an_outage(
    deployment, monkeypatch
):
    database, prepare = (
        Database(deployment.settings.database_url),
        asyncpg.Connection._get_statement,
    )

    async def prepare_and_drop(*arguments, **options):
        statement = await prepare(*arguments, **options)
        database.drop_connections()
        return statement

    connection = await database.connect()
    monkeypatch.setattr(asyncpg.Connection, "_get_statement", prepare_and_drop)
    with pytest.raises(asyncpg.InterfaceError, match="closed"):
        await connection.fetchval("SELECT 1")
    assert connection.is_closed()
