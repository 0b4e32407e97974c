"""A real `waiting-room serve`, on data that is deleted afterwards."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waiting_room.errors import SetupError
from waiting_room.settings import PREFIX, Settings
from waiting_room.stores.embedded.stores import open_stores

STOP_SECONDS = 30
_SERVE = [sys.executable, "-P", "-m", "waiting_room_admin.demo.tied_command", "serve"]


@contextmanager
def temporary_service(port: int) -> Iterator[Settings]:
    """Yields once the service listens.

    No setting of the user's is read, so a demo can never reach a real deployment's stores.
    """
    with tempfile.TemporaryDirectory(prefix="waiting-room-demo-") as folder:
        defaults = Settings.model_construct(data_dir=Path(folder), port=port)
        with open_stores(defaults) as settings, _serving(settings):
            yield settings


@contextmanager
def _serving(settings: Settings) -> Iterator[None]:
    own = {
        # Given the folder alone, a service that is slow to stop would start the stores again.
        "VALKEY_URL": settings.valkey_url,
        "DATABASE_URL": settings.database_url,
        "SECRET": settings.secret and settings.secret.get_secret_value(),
        "DATA_DIR": settings.data_dir,
        "PORT": settings.port,
        "WORKERS": 1,
        "LOG_LEVEL": "error",
        "DRAIN_SECONDS": 0,
        "RECONNECT_SPREAD_SECONDS": 0,
    }
    environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
    } | {PREFIX + name: str(value) for name, value in own.items()}
    # Out of the terminal's reach, so that it is still there when the crowd leaves on Ctrl-C.
    with subprocess.Popen(
        _SERVE,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            # `serve` has its own deadlines: it announces itself, or says why not and ends.
            if not (process.stdout and process.stdout.readline()):
                raise SetupError("The demo's service did not start.")
            yield
        finally:
            try:
                process.communicate(timeout=STOP_SECONDS)  # Closes its input, which stops it.
            except subprocess.TimeoutExpired:
                process.kill()
