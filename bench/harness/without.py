"""`python -m bench.harness.without PATH serve`: the service with one fast path switched off."""

import re
import sys
from functools import partial
from unittest.mock import patch

import jwt
from websockets.frames import Frame, Opcode

from waiting_room.capacity import scripts
from waiting_room.gateway import connection
from waiting_room.runtime import web_worker
from waiting_room.tokens.fast_hs256 import FastHs256
from waiting_room.web.fast import page
from waiting_room.web.fast.access import FastAccess
from waiting_room.web.fast.gate_requests import Reader
from waiting_room.web.fast.join import JOIN, FastJoins
from waiting_room_admin.cli import main

REPLACEMENTS: dict[str, tuple[object, str, object]] = {
    "fast_http": (web_worker, "create_server", partial(web_worker.create_server, fast=False)),
    "fast_access": (FastAccess, "remember", lambda *_: None),
    "fast_access.lua": (scripts, "FAST_PATHS", {}),
    "fast_gate": (Reader, "read", lambda *_: None),
    "fast_join": (FastJoins, "serve", lambda _, reply, call: reply.reply_later(JOIN.serve(call))),
    "fast_page": (page, "TARGET", re.compile(b"(?!)")),
    "fast_hs256": (FastHs256, "sign", lambda _, claims: jwt.encode(claims, bytes(32))),
    "short_frames": (
        connection,
        "text_frame",
        lambda text: Frame(Opcode.TEXT, text).serialize(mask=False),
    ),
}

if __name__ == "__main__":
    # Workers are forked, so they inherit the change.
    with patch.object(*REPLACEMENTS[sys.argv.pop(1)]):
        main()
