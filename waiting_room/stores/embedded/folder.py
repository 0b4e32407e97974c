"""The data folder: where it is, which format it has, and its root secret."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from waiting_room.errors import SetupError

FORMAT = "1"
FORMAT_FILE = "waiting-room-format"
SECRET_FILE = "secret"
SECRET_BYTES = 32


def user_folder(variable: str, default: str) -> Path:
    """Our place in one of the XDG base directories."""
    return Path(os.environ.get(variable) or Path.home() / default).absolute() / "waiting-room"


def locate(data_dir: Path | None) -> Path:
    if data_dir is None:
        return user_folder("XDG_DATA_HOME", ".local/share")
    return data_dir.expanduser().absolute()


def prepare(folder: Path) -> None:
    """Creates the folder, or checks that this user and this version can work with it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    marker = folder / FORMAT_FILE
    if marker.exists() and (owner := marker.stat().st_uid) != os.geteuid():
        raise SetupError(
            f"The data folder {folder} belongs to user {owner}: "
            "run as that user, or set WAITING_ROOM_DATA_DIR to another folder"
        )
    if (found := read_or_create(marker, FORMAT)) != FORMAT:
        raise SetupError(
            f"The data folder {folder} has format {found[:20]!r} and this version reads "
            f"format {FORMAT}: upgrade waiting-room"
        )


def root_secret(folder: Path) -> str:
    secret = read_or_create(folder / SECRET_FILE, secrets.token_hex(SECRET_BYTES))
    if len(secret) < SECRET_BYTES:
        raise SetupError(f"{folder / SECRET_FILE} is damaged: put it back from a backup")
    return secret


def read_or_create(path: Path, text: str) -> str:
    """Of several processes that race to create the file, all read what the first one wrote."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(text, file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, readable by its owner only."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
