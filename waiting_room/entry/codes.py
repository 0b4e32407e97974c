"""Single-use codes, which carry an admission to the site so that no address holds a token.

A code is `<queue id>.<member>.<secret>`. Middleware reads the first part, to leave another queue's
code alone. Codes are kept by ticket, which bounds what one visitor can make Valkey hold, and only
as digests.
"""

import hashlib
import secrets

from waiting_room.capacity.scripts import Scripts
from waiting_room.model.ids import TICKET_ID, member_of, queue_id_of, ticket_id_of

CODE_SECONDS = 60
MAX_CODES_PER_TICKET = 16
"""Every open tab asks for one at the moment of admission."""


async def _run(scripts: Scripts, name: str, ticket_id: str, code: str, **args: int) -> bool:
    queue_id = queue_id_of(ticket_id)
    key = f"wr:{{{queue_id}}}:codes:v1:{member_of(ticket_id)}".encode()
    digest = hashlib.sha256(code.encode()).digest()
    # Lua's msgpack reads no binary type, so the digest goes as an argument of its own.
    return bool(await scripts.run(name, queue_id, args, more_keys=(key,), more_args=(digest,)))


async def issue_code(
    scripts: Scripts, ticket_id: str, *, life_ms: int = CODE_SECONDS * 1000
) -> str:
    code = f"{queue_id_of(ticket_id)}.{member_of(ticket_id)}.{secrets.token_urlsafe(24)}"
    await _run(
        scripts, "issue_code", ticket_id, code, life_ms=life_ms, max_codes=MAX_CODES_PER_TICKET
    )
    return code


def ticket_named_in(code: str, queue_id: str) -> str | None:
    """None for another queue's code, or a malformed one."""
    its_queue_id, _, rest = code.partition(".")
    ticket_id = ticket_id_of(queue_id, rest.partition(".")[0])
    if its_queue_id != queue_id or not code.isascii() or not TICKET_ID.fullmatch(ticket_id):
        return None
    return ticket_id


async def redeem_code(scripts: Scripts, code: str, ticket_id: str) -> bool:
    """True the first time only."""
    return await _run(scripts, "redeem_code", ticket_id, code)
