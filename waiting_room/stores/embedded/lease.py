"""One process's use of one embedded store. keeper.py describes the files involved."""

import subprocess
import sys
from pathlib import Path
from typing import BinaryIO, Self

from waiting_room.errors import SetupError
from waiting_room.stores.embedded.keeper import FAILURE_FILE, KEEPER_LOCK, URL_FILE, USERS_LOCK
from waiting_room.stores.embedded.locks import is_free, lock, try_lock, wait_until
from waiting_room.stores.embedded.programs import DOWNLOAD_SECONDS
from waiting_room.stores.embedded.server import START_SECONDS, STOP_SECONDS, Server


class Lease:
    """The server runs while any lease is open, in its process or in one forked from it."""

    def __init__(self, kind: type[Server], data_dir: Path) -> None:
        self.kind = kind
        self.folder = data_dir / kind.name.lower()
        self._keeper: subprocess.Popen[bytes] | None = None

    @property
    def started_the_server(self) -> bool:
        return self._keeper is not None

    def __enter__(self) -> Self:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._use = lock(self.folder / USERS_LOCK, 3 * STOP_SECONDS, shared=True)
        try:
            with self._turn():
                if keeper_lock := try_lock(self.folder / KEEPER_LOCK):
                    with keeper_lock:
                        self._start_keeper(keeper_lock.fileno())
        except BaseException:
            self._use.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """The last user waits for the server to stop, so that nothing is left when it exits."""
        self._use.close()
        if self.folder.exists():
            wait_until(self._is_settled, 3 * STOP_SECONDS, f"{self.kind.name} to stop")
        elif self._keeper:
            self._keeper.wait(3 * STOP_SECONDS)

    def wait_for_url(self) -> str:
        awaited = f"{self.kind.name} to start: see {self.folder / 'server.log'}"
        wait_until(self._read_url, START_SECONDS, awaited)
        return self._url

    def failure(self) -> str | None:
        """Why the server is not running, if its last start failed."""
        try:
            return (self.folder / FAILURE_FILE).read_text()
        except FileNotFoundError:
            return None

    def _turn(self) -> BinaryIO:
        """Testing a lock takes it for a moment, which would mislead another user's test."""
        return lock(self.folder / "turn.lock", DOWNLOAD_SECONDS)

    def _start_keeper(self, lock_fd: int) -> None:
        for stale in (URL_FILE, FAILURE_FILE):
            (self.folder / stale).unlink(missing_ok=True)
        program = self.kind.find_program(self.folder)
        arguments = [self.kind.name, str(self.folder), str(program), str(lock_fd)]
        with (self.folder / "server.log").open("ab") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "waiting_room.stores.embedded.keeper", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock_fd],
                # Out of reach of the terminal's Ctrl-C.
                start_new_session=True,
            )

    def _read_url(self) -> bool:
        with self._turn():
            if is_free(self.folder / KEEPER_LOCK):
                raise SetupError(
                    self.failure()
                    or f"{self.kind.name} did not start: see {self.folder / 'server.log'}"
                )
        try:
            self._url = (self.folder / URL_FILE).read_text()
        except FileNotFoundError:
            return False
        return True

    def _is_settled(self) -> bool:
        """Whether the server has stopped, or has other users."""
        users = self.folder / USERS_LOCK
        with self._turn():
            # A keeper that ends between these two tests looks like a user, so its lock comes last.
            seems_used = not is_free(users) and is_free(users, shared=True)
            if is_free(self.folder / KEEPER_LOCK):
                return self._keeper is None or self._keeper.poll() is not None
            return seems_used
