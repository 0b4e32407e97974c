"""Completes the settings with the stores and the secret of the data folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr

from waiting_room.errors import SetupError
from waiting_room.settings import Settings
from waiting_room.stores.embedded import folder
from waiting_room.stores.embedded.lease import Lease
from waiting_room.stores.embedded.postgres_server import Postgres
from waiting_room.stores.embedded.programs import progress
from waiting_room.stores.embedded.server import Server
from waiting_room.stores.embedded.valkey_server import Valkey

STORES: dict[str, type[Server]] = {"valkey_url": Valkey, "database_url": Postgres}


@contextmanager
def reporting_folder_errors(data_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise SetupError(
            f"Cannot use the data folder {data_dir} ({cause or error}): "
            "set WAITING_ROOM_DATA_DIR to a folder that you can write to"
        ) from None


def embedded_stores(settings: Settings) -> dict[str, type[Server]]:
    return {field: kind for field, kind in STORES.items() if not getattr(settings, field)}


@contextmanager
def open_stores(settings: Settings) -> Iterator[Settings]:
    """Yields a copy of `settings` that has both URLs and a secret.

    Each store without a URL is the data folder's own, shared with the folder's other users.
    No thread is started, so the caller may fork.
    """
    missing = embedded_stores(settings)
    if not missing:
        yield settings.model_copy()
        return
    data_dir = folder.locate(settings.data_dir)
    with ExitStack() as stack:
        with reporting_folder_errors(data_dir):
            folder.prepare(data_dir)
            secret = settings.secret or SecretStr(folder.root_secret(data_dir))
            leases = {
                field: stack.enter_context(Lease(kind, data_dir)) for field, kind in missing.items()
            }
            urls = {field: lease.wait_for_url() for field, lease in leases.items()}
        if started := [lease.kind.name for lease in leases.values() if lease.started_the_server]:
            progress(f"Started {' and '.join(started)}, with data in {data_dir}")
        yield settings.model_copy(update={**urls, "secret": secret, "data_dir": data_dir})
