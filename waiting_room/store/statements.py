"""The statements in sql/, by name."""

from pathlib import Path

SQL = {path.stem: path.read_text() for path in (Path(__file__).parent / "sql").glob("*.sql")}
