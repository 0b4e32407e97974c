"""Whether `serve` would take the stores and the secret for those of one deployment."""

from sqlalchemy.exc import DBAPIError

from waiting_room.errors import Unavailable
from waiting_room.runtime.ownership import Mismatch
from waiting_room.services import Services
from waiting_room_admin.command_line import check_stores
from waiting_room_admin.doctor.findings import Finding


async def check_binding(services: Services) -> list[Finding]:
    try:
        await check_stores(services)
    except Mismatch as mismatch:
        return [Finding("Deployment", "failure", mismatch.found, mismatch.fix)]
    except (Unavailable, ValueError, DBAPIError):
        return []  # The store's own check names the cause.
    return [Finding("Deployment", "ok", "the stores and the secret belong together")]
