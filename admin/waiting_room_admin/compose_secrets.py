"""Generates the compose stack's secrets, once, into the folder given as the argument."""

import secrets
import sys
from pathlib import Path

from waiting_room.stores.embedded.folder import read_or_create


def generate(folder: Path) -> None:
    def keep(name: str, text: str) -> str:
        kept = read_or_create(folder / name, text)
        # Each container runs as another user, and only this stack's containers mount the folder.
        (folder / name).chmod(0o644)
        return kept

    postgres = keep("postgres-password", secrets.token_hex(24))
    valkey = keep("valkey-password", secrets.token_hex(24))
    keep("valkey.conf", f"requirepass {valkey}")
    keep("WAITING_ROOM_SECRET", secrets.token_hex(32))
    keep("WAITING_ROOM_VALKEY_URL", f"valkey://:{valkey}@valkey:6379/0")
    keep("WAITING_ROOM_DATABASE_URL", f"postgresql://waiting_room:{postgres}@postgres/waiting_room")


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
