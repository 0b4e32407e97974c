"""Postgres's clock, which decides when Valkey's and this machine's disagree."""

from sqlalchemy import func, select

from waiting_room.stores.postgres.database import Database


async def postgres_time_us(database: Database) -> int:
    async with database.transaction() as connection:
        now = (await connection.execute(select(func.clock_timestamp()))).scalar_one()
    return int(now.timestamp() * 1_000_000)
