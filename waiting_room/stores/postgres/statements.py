"""Loads the statements that a feature keeps in its sql/ folder."""

from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection


def read_statements(beside: str) -> dict[str, str]:
    """By name, those in the same folder as the given file."""
    return {path.stem: path.read_text() for path in Path(beside).parent.glob("*.sql")}


_IDENTITY = read_statements(__file__)["identity"]


async def identity_of(connection: AsyncConnection) -> str:
    return str((await connection.exec_driver_sql(_IDENTITY)).scalar_one())
