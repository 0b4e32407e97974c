"""Transfer codes, with which another device follows the same ticket.

A code is `<queue id>.<member>.<kind>.<proof>`. Those made here are of the kind `t`: random, good
for one use, and kept by ticket as digests.
"""

import hashlib
import hmac
import secrets

from waiting_room.capacity.outcomes import refusal
from waiting_room.capacity.scripts import Scripts
from waiting_room.errors import Conflict
from waiting_room.model.ids import member_of, queue_id_of

SINGLE_USE = "t"
TRANSFER_SECONDS = 600
MAX_CODES_PER_TICKET = 8


def transfer_code(ticket_id: str, kind: str, proof: str) -> str:
    return f"{queue_id_of(ticket_id)}.{member_of(ticket_id)}.{kind}.{proof}"


def _keys(ticket_id: str) -> tuple[bytes]:
    return (f"wr:{{{queue_id_of(ticket_id)}}}:transfers:v1:{member_of(ticket_id)}".encode(),)


def _digest(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()


async def issue_transfer(
    scripts: Scripts, tenant_id: str, ticket_id: str, *, life_ms: int = TRANSFER_SECONDS * 1000
) -> tuple[str, int]:
    """The code, and when it expires."""
    code = transfer_code(ticket_id, SINGLE_USE, secrets.token_urlsafe(16))
    queue, result = await scripts.transact(
        "issue_transfer",
        tenant_id,
        queue_id_of(ticket_id),
        {"member": member_of(ticket_id), "life_ms": life_ms, "max_codes": MAX_CODES_PER_TICKET},
        more_keys=_keys(ticket_id),
        more_args=(_digest(code),),
    )
    if result[0] == "ended":
        raise Conflict("The ticket has ended.", code="ticket_ended")
    if result[0] != "done":
        raise refusal(*result)
    return code, queue.now_ms + life_ms


async def spend_transfer(
    scripts: Scripts, ticket_id: str, code: str, idempotency_key: bytes | None
) -> bool:
    """True the first time, and for a repeat with that time's key."""
    receipt = hmac.digest(idempotency_key or secrets.token_bytes(), code.encode(), "sha256")
    return bool(
        await scripts.run(
            "redeem_transfer",
            queue_id_of(ticket_id),
            {},
            more_keys=_keys(ticket_id),
            more_args=(_digest(code), receipt),
        )
    )
