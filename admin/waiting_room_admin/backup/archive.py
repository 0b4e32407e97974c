"""The backup file: a zip with `manifest.json`, a member for each table, and perhaps `secret`."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError

from waiting_room.errors import SetupError
from waiting_room.stores.postgres.migrate import known_revisions

FORMAT = 1
MANIFEST, SECRET = "manifest.json", "secret"


class _AnyManifest(BaseModel):
    format: int


class Manifest(_AnyManifest):
    created_at: str
    revision: str
    """Of the schema."""
    secret_id: str
    """Tells which root secret signed the tokens and sealed the credentials."""
    deployment_id: str | None = None
    rows: dict[str, int]
    sequences: dict[str, int]


def member_of(table: str) -> str:
    return f"tables/{table}.tsv"


@contextmanager
def writing(path: Path) -> Iterator[ZipFile]:
    """The file appears whole or not at all, and only its owner can read it."""
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-backup-", dir=path.parent) as scratch:
            draft = Path(scratch) / "backup.zip"
            draft.touch(0o600)
            with draft.open("wb") as file:
                # The fastest level, since a sale may be running on the same cores.
                with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                    yield archive
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: object, error: OSError) -> SetupError:
    return SetupError(f"Cannot write {path}: {error.strerror}")


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Checks the whole file first."""
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None
    except BadZipFile:
        raise SetupError(f"{path} is not a backup, or it is cut short.") from None
    with archive:
        try:
            manifest = _checked_manifest(path, archive)
        except (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error):
            raise SetupError(f"{path} is damaged.") from None
        yield archive, manifest


def _checked_manifest(path: Path, archive: ZipFile) -> Manifest:
    too_new = SetupError(f"{path} was made by a later version: upgrade waiting-room.")
    try:
        text = archive.read(MANIFEST)
        if _AnyManifest.model_validate_json(text).format > FORMAT:
            raise too_new
        manifest = Manifest.model_validate_json(text)
    except (KeyError, ValidationError):
        raise SetupError(f"{path} is not a backup: it has no valid {MANIFEST}.") from None
    if manifest.revision not in known_revisions():
        raise too_new
    if archive.testzip() or not {*map(member_of, manifest.rows)} <= {*archive.namelist()}:
        raise BadZipFile
    return manifest
