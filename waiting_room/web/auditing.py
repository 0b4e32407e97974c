"""Which requests reach the audit log, and how much of each."""

from typing import Any

import orjson
from pydantic import BaseModel

from waiting_room.tenants.audit import AuditLog
from waiting_room.tenants.tenant import Key
from waiting_room.web.call import Call
from waiting_room.web.idempotency import REPLAYED
from waiting_room.web.replies import Reply

HIDDEN = "(not recorded)"
_ONCE_PER_VISITOR = frozenset(
    (
        "/queues/{queueId}/tickets",
        "/tickets/{ticketId}/codes",
        "/tickets/{ticketId}/complete",
        "/tickets/{ticketId}/devices/{installationId}",
    )
)
"""A backend's routine, which history holds. Audited only when a person does it in the console."""
_SHOWN_BODIES = frozenset(
    (
        "/keys",
        "/queues",
        "/queues/{queueId}",
        "/queues/{queueId}/close",
        "/queues/{queueId}/call-next",
        "/tickets/{ticketId}/extend",
    )
)
"""Known to hold no secret and no subject. Of any other body, only the fields' names are kept."""
_SHOWN_FIELDS = frozenset(("priority",))
_TARGETS = ("queueId", "ticketId", "keyId", "webhookId", "deliveryId")


def is_audited(method: str, path: str) -> bool:
    if method == "GET":
        return path.startswith("/subjects/")
    return method in ("POST", "PUT", "PATCH", "DELETE")


async def audit(call: Call, method: str, path: str, body: BaseModel | None, reply: Reply) -> None:
    """For a request that has succeeded."""
    if not isinstance(call.caller, Key) or REPLAYED in reply.headers:
        return
    if path in _ONCE_PER_VISITOR and b"authorization" in call.headers:
        return
    target = next((call.params[name] for name in _TARGETS if name in call.params), None)
    if reply.status == 201:
        target = orjson.loads(reply.body).get("id", target)
    changes: dict[str, Any] = body.model_dump(mode="json", exclude_unset=True) if body else {}
    if path not in _SHOWN_BODIES:
        changes = {name: changes[name] if name in _SHOWN_FIELDS else HIDDEN for name in changes}
    await AuditLog(call.services.database, call.services.valkey).record(
        call.tenant_id, call.caller.id, f"{method} {path}", target, changes
    )
