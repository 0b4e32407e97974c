"""Before anything is served: both stores answer, the schema is current, queues are restored."""

from contextlib import suppress

import structlog
from sqlalchemy.exc import DBAPIError

from waiting_room.errors import SetupError
from waiting_room.maintenance.loops import restore_before_serving
from waiting_room.maintenance.schema_mark import migrated_key, note_migrated
from waiting_room.services import Services
from waiting_room.store.database import DatabaseUnavailable
from waiting_room.store.migrate import migrate
from waiting_room.valkey_client import ValkeyUnavailable

log = structlog.get_logger(__name__)

RESTORE_SECONDS = 3


async def prepare_stores(services: Services, *, for_serving: bool) -> None:
    """Raises SetupError. An instance may start during an outage of a database known to be ready."""
    key = migrated_key(services)
    try:
        was_migrated = await services.valkey.command("EXISTS", key, timeout_seconds=5)
    except ValkeyUnavailable as error:
        raise SetupError(f"Cannot use Valkey at WAITING_ROOM_VALKEY_URL: {error.cause}") from None
    try:
        await migrate(services.database)
    except DatabaseUnavailable as error:
        if for_serving and was_migrated and error.is_outage:
            log.warning("starting_without_postgres")
            return
        raise SetupError(
            f"Cannot use Postgres at WAITING_ROOM_DATABASE_URL: {error.cause}"
        ) from None
    except (ValueError, DBAPIError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise SetupError(f"Cannot use Postgres at WAITING_ROOM_DATABASE_URL: {cause}") from None
    with suppress(ValkeyUnavailable):
        await note_migrated(services)
    if for_serving:
        await restore_before_serving(services, RESTORE_SECONDS)
