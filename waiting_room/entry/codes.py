"""Single-use codes, which carry an admission to the site so that no address holds a token.

A code is `<queue id>.<member>.<secret>`. Middleware reads the first part, to leave another queue's
code alone. Codes are kept by ticket, which bounds what one visitor can make Valkey hold, and only
as digests.
"""

import hashlib
import secrets
from functools import cache
from pathlib import Path

from waiting_room.capacity.scripts import CLOCK
from waiting_room.model.ids import TICKET_ID, member_of, queue_id_of, ticket_id_of
from waiting_room.valkey_client import Script, ValkeyClient

CODE_SECONDS = 60
MOST_CODES_PER_TICKET = 16
"""Every open tab asks for one at the moment of admission."""


@cache
def _script(name: str) -> Script:
    source = (Path(__file__).parent / "lua" / f"{name}.lua").read_text()
    # When memory is full only joins are refused: those admitted must still get to the site.
    return Script("\n".join(["#!lua flags=allow-oom", CLOCK, source]))


def _key(ticket_id: str) -> str:
    return f"wr:{{{queue_id_of(ticket_id)}}}:codes:v1:{member_of(ticket_id)}"


def _digest(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()


async def issue_code(
    valkey: ValkeyClient, ticket_id: str, *, life_ms: int = CODE_SECONDS * 1000
) -> str:
    code = f"{queue_id_of(ticket_id)}.{member_of(ticket_id)}.{secrets.token_urlsafe(24)}"
    await valkey.run(
        _script("issue_code"), [_key(ticket_id)], _digest(code), life_ms, MOST_CODES_PER_TICKET
    )
    return code


def ticket_named_in(code: str, queue_id: str) -> str | None:
    """None for another queue's code, or a malformed one."""
    its_queue_id, _, rest = code.partition(".")
    ticket_id = ticket_id_of(queue_id, rest.partition(".")[0])
    if its_queue_id != queue_id or not code.isascii() or not TICKET_ID.fullmatch(ticket_id):
        return None
    return ticket_id


async def redeem_code(valkey: ValkeyClient, code: str, ticket_id: str) -> bool:
    """True the first time only."""
    return bool(await valkey.run(_script("redeem_code"), [_key(ticket_id)], _digest(code)))
