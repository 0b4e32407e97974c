"""The text of a key: its kind, its tenant, and 192 random bits."""

import hashlib
import re
import secrets
from typing import NamedTuple

from waiting_room.model.ids import new_id
from waiting_room.model.tenant import KeyKind, KeyRole
from waiting_room.store.tables import KeyRow

_KEY = re.compile(rb"wr_[sp]k_([0-9a-f]{16})[0-9a-f]{48}")


class NewKey(NamedTuple):
    row: KeyRow
    text: str


def digest_of(key: bytes) -> str:
    # A key is too random to be guessed, so a slow hash would add nothing.
    return hashlib.sha256(key).hexdigest()


def tenant_id_in(key: bytes) -> str | None:
    match = _KEY.fullmatch(key)
    return "n" + match[1].decode() if match else None


def make_key(
    tenant_id: str, kind: KeyKind, role: KeyRole = "admin", name: str | None = None
) -> NewKey:
    text = f"wr_{'sk' if kind == 'api' else 'pk'}_{tenant_id[1:]}{secrets.token_hex(24)}"
    row = KeyRow(
        id=new_id("k"),
        tenant_id=tenant_id,
        kind=kind,
        role=role if kind == "api" else None,
        name=name,
        digest=digest_of(text.encode()),
        publishable_key=text if kind == "publishable" else None,
        last_characters=text[-4:],
    )
    return NewKey(row, text)
