"""Finds the servers' programs: our own download, or else what the machine has installed."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from waiting_room.errors import SetupError
from waiting_room.stores.embedded.folder import user_folder
from waiting_room.stores.embedded.locks import lock

VALKEY_MAJOR, POSTGRES_MAJOR = 9, 18
PACKAGES = [f"valkey-server {VALKEY_MAJOR}.*", f"postgresql {POSTGRES_MAJOR}.*"]
DOWNLOAD_SECONDS = 1200
# Debian and Ubuntu keep the server's programs off PATH.
DEBIAN_POSTGRES = Path("/usr/lib/postgresql")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def find_valkey() -> Path:
    downloaded, failure = _download(_cache())
    if downloaded:
        return downloaded / "valkey-server"
    if program := shutil.which("valkey-server") or shutil.which("redis-server"):
        progress(f"Using {program}, as Valkey could not be downloaded ({failure})")
        return Path(program).absolute()
    raise SetupError(
        f"Valkey could not be downloaded ({failure}) and valkey-server is not on PATH: "
        "install it, or set WAITING_ROOM_VALKEY_URL"
    )


def find_postgres(data: Path) -> Path:
    """A `postgres` with its tools beside it, of the major version that wrote `data`, if any did."""
    version_file = data / "PG_VERSION"
    needed = version_file.read_text().strip() if version_file.exists() else None
    if needed in (None, str(POSTGRES_MAJOR)):
        downloaded, failure = _download(_cache())
        if downloaded:
            return downloaded / "postgres"
        reason = f"Postgres {POSTGRES_MAJOR} could not be downloaded ({failure})"
    else:
        reason = f"{data} belongs to Postgres {needed}"
    for program in _installed_postgres():
        if needed in (None, _major_version(program)):
            progress(f"Using {program}, as {reason}")
            return program
    wanted = f"Postgres {needed}" if needed else "Postgres"
    raise SetupError(
        f"{reason} and no {wanted} is on PATH: install it, or set WAITING_ROOM_DATABASE_URL"
    )


def _installed_postgres() -> list[Path]:
    folders = [*map(Path, os.get_exec_path()), *sorted(DEBIAN_POSTGRES.glob("*/bin"), reverse=True)]
    found = (shutil.which("postgres", path=folder) for folder in folders)
    programs = (Path(program).resolve() for program in found if program)
    return [program for program in programs if program.with_name("initdb").exists()]


def _major_version(postgres: Path) -> str:
    banner = subprocess.run([postgres, "--version"], capture_output=True, text=True, timeout=30)
    number = re.search(r"\d+", banner.stdout)
    return number[0] if number else ""


def _cache() -> Path:
    return user_folder("XDG_CACHE_HOME", ".cache")


@functools.cache
def _download(cache: Path) -> tuple[Path | None, str]:
    """The folder of downloaded programs, or why there is none. A process tries only once."""
    # The prefix is written into the programs, so they cannot be installed elsewhere and moved.
    prefix = cache / f"valkey-{VALKEY_MAJOR}-postgres-{POSTGRES_MAJOR}"
    try:
        if not _is_installed(prefix):
            cache.mkdir(parents=True, exist_ok=True)
            with lock(cache / "download.lock", DOWNLOAD_SECONDS) as held:
                if not _is_installed(prefix):
                    _install(prefix, held.fileno())
    except (OSError, SetupError) as error:
        return None, str(error)
    return prefix / "bin", ""


def _is_installed(prefix: Path) -> bool:
    marker = prefix / "installed-at"
    return marker.exists() and marker.read_text() == str(prefix)


def _install(prefix: Path, lock_fd: int) -> None:
    progress(f"Fetching Valkey and Postgres from conda-forge, once, into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "waiting_room.stores.embedded.download", prefix],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        pass_fds=[lock_fd],
    ) as child:
        assert child.stdout
        try:
            if child.wait(DOWNLOAD_SECONDS):
                raise SetupError(child.stdout.read().strip() or f"exit status {child.returncode}")
        except subprocess.TimeoutExpired:
            raise SetupError(f"not finished after {DOWNLOAD_SECONDS} s") from None
        finally:
            child.kill()
    (prefix / "installed-at").write_text(str(prefix))
