"""One store server as a child process that cannot outlive its parent."""

import os
import secrets
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from waiting_room.errors import SetupError
from waiting_room.stores.embedded.locks import is_free, lock, wait_until

HOST = "127.0.0.1"
START_SECONDS = 600  # replaying a long log after a crash is slow
STOP_SECONDS = 60
LOG_LIMIT_BYTES = 8 * 1024 * 1024
# Below the ports that kernels give to outgoing connections, which could take ours in a restart.
PORTS = range(10_000, 22_000)
# The read returns when the parent's end of the pipe closes, as it does however the parent ends.
GUARD = 'read -r _; kill -INT "$0"; kill -CONT "$0"'


def port_is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    for _ in range(100):
        if port_is_free(port := secrets.choice(PORTS)):
            return port
    raise SetupError(f"Cannot listen on {HOST} at any port from {PORTS[0]} to {PORTS[-1]}")


def clean_environment() -> dict[str, str]:
    """Ours, without our secrets or the user's settings for some other Postgres."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "WAITING_ROOM_"))}
    return kept | {"LC_ALL": "C"}


class Server(ABC):
    name: ClassVar[str]
    # A log line with one of these words explains a failed start better than the last line does.
    failure_words: ClassVar[tuple[str, ...]]

    def __init__(self, folder: Path, program: Path, port: int, password: str) -> None:
        self.folder = folder
        self.program = program
        self.port = port
        self.password = password
        self.data = folder / "data"
        self.log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None

    @classmethod
    @abstractmethod
    def find_program(cls, folder: Path) -> Path: ...

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def prepare(self) -> list[str]:
        """Readies the folder, which no other server is using, and returns the command to run."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @property
    def pid(self) -> int:
        assert self._process, "not started"
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def launch(self) -> None:
        self.stop()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # All the server's processes inherit this lock, so two servers never share the data.
        with lock(self.folder / "server.lock", STOP_SECONDS) as held, self.log.open("ab") as log:
            command = self.prepare()
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command,
                cwd=self.data,
                env=clean_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[held.fileno()],
                start_new_session=True,
                umask=0o077,
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def has_started(self) -> bool:
        if not self.is_running:
            raise SetupError(f"{self.name} did not start: {self._complaint()} (see {self.log})")
        return self.is_ready()

    def stop(self) -> None:
        """Shuts down cleanly, or tidies up after a server that died."""
        if self._process is None:
            return
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
        self._process = self._guard = None
        if (held := self.folder / "server.lock").exists():
            wait_until(lambda: is_free(held), STOP_SECONDS, f"{self.name}'s processes to end")

    def trim_log(self) -> None:
        if self.log.exists() and self.log.stat().st_size > LOG_LIMIT_BYTES:
            self.log.with_suffix(".log.1").write_bytes(self.log.read_bytes())
            os.truncate(self.log, 0)
            self._log_start = 0

    def _complaint(self) -> str:
        lines = self.log.read_bytes()[self._log_start :].decode(errors="replace").splitlines()
        telling = [line for line in lines if any(word in line for word in self.failure_words)]
        return (telling or lines or ["it wrote no reason"])[-1].strip()
