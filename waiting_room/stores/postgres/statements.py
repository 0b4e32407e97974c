"""Loads the statements that a feature keeps in its sql/ folder."""

from pathlib import Path


def read_statements(beside: str) -> dict[str, str]:
    """By name, those in the same folder as the given file."""
    return {path.stem: path.read_text() for path in Path(beside).parent.glob("*.sql")}
