"""The embedded Postgres."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from waiting_room.errors import SetupError
from waiting_room.stores.embedded.privileges import hand_over, unprivileged
from waiting_room.stores.embedded.programs import find_postgres
from waiting_room.stores.embedded.server import (
    HOST,
    START_SECONDS,
    Server,
    clean_environment,
    port_is_free,
)

USER = "waiting_room"
DATABASE = "postgres"
# Lines of postmaster.pid.
PID_LINE, PORT_LINE, STATUS_LINE = 0, 3, 7


def run_tool(command: Sequence[str | Path], *, seconds: float) -> None:
    """Runs one of Postgres's command-line programs."""
    name = next(part.name for part in command if isinstance(part, Path))
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=clean_environment(),
            cwd="/",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"{name} did not finish in {seconds:g} s") from None
    if done.returncode:
        complaint = " ".join(done.stderr.decode(errors="replace").split())
        raise SetupError(f"{name} failed: {complaint[:400]}")


class Postgres(Server):
    name = "Postgres"
    failure_words = ("FATAL", "PANIC")
    initdb_options: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[dict[str, str]] = {
        "listen_addresses": HOST,
        "unix_socket_directories": "",
        "max_connections": "200",
        "timezone": "UTC",
        "shared_buffers": "256MB",
        # History arrives in bursts. Rarer checkpoints write each index page fewer times.
        "max_wal_size": "2GB",
        "checkpoint_timeout": "15min",
        "log_checkpoints": "off",
        # Tickets and deliveries are updated in place, so dead rows come quickly.
        "autovacuum_vacuum_scale_factor": "0.05",
        "autovacuum_vacuum_cost_limit": "1000",
        # The cores are shared with the service, and its queries are short.
        "jit": "off",
        "max_parallel_workers_per_gather": "0",
        "random_page_cost": "1.1",
    }

    @classmethod
    def find_program(cls, folder: Path) -> Path:
        return find_postgres(folder / "data")

    @property
    def url(self) -> str:
        return f"postgresql://{USER}:{self.password}@{HOST}:{self.port}/{DATABASE}"

    def prepare(self) -> list[str]:
        if not self.data.exists():
            self._initialise()
        hand_over(self.data)
        self.data.chmod(0o700)
        # After a crash the old process id may be a stranger's, and Postgres would refuse to start.
        lines = self._pid_file()
        if len(lines) <= PORT_LINE or port_is_free(int(lines[PORT_LINE])):
            (self.data / "postmaster.pid").unlink(missing_ok=True)
        options = [f"--{name}={value}" for name, value in self.parameters.items()]
        command = [str(self.program), "-D", str(self.data), "-p", str(self.port), *options]
        return [*unprivileged(), *command]

    def is_ready(self) -> bool:
        lines = self._pid_file()
        return (
            len(lines) > STATUS_LINE
            and lines[PID_LINE] == str(self.pid)
            and lines[STATUS_LINE].strip() == "ready"
        )

    def _pid_file(self) -> list[str]:
        try:
            return (self.data / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return []

    def _initialise(self) -> None:
        """Builds the cluster under another name, so that an interruption leaves no half of one."""
        for abandoned in self.folder.glob("unfinished-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=self.folder))
        hand_over(draft)
        with tempfile.NamedTemporaryFile("w", dir=self.folder) as password_file:
            print(self.password, file=password_file, flush=True)
            options = [
                f"--pgdata={draft}",
                f"--username={USER}",
                f"--pwfile={password_file.name}",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--locale=C",
                *self.initdb_options,
            ]
            initdb = self.program.with_name("initdb")
            run_tool([*unprivileged(), initdb, *options], seconds=START_SECONDS)
        draft.rename(self.data)
