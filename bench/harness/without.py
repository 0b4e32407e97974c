"""`python -m bench.harness.without PATH serve`: the service with one fast path switched off."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import jwt
from valkey.asyncio import Valkey

from waiting_room.capacity import scripts
from waiting_room.stores.valkey.node import Node
from waiting_room.tokens.fast_hs256 import FastHs256
from waiting_room.web import worker
from waiting_room.web.fast.access import FastAccess
from waiting_room.web.fast.join import JOIN, FastJoins
from waiting_room_admin.cli import main


@cache
def _library_client(node: Node) -> Any:
    return Valkey(host=node.address.host, port=node.address.port, password=node._login.password)


async def _execute_through_library(node: Node, *words: Any, asking: bool = False) -> Any:
    return await _library_client(node).execute_command(*words)


REPLACEMENTS: dict[str, tuple[object, str, Callable[..., Any] | dict[str, str]]] = {
    "fast_http": (worker, "create_server", partial(worker.create_server, fast=False)),
    "fast_access": (FastAccess, "remember", lambda *_: None),
    "fast_access.lua": (scripts, "FAST_PATHS", {}),
    "fast_join": (FastJoins, "serve", lambda _, reply, call: reply.reply_later(JOIN.serve(call))),
    "fast_hs256": (FastHs256, "sign", lambda _, claims: jwt.encode(claims, bytes(32))),
    "fast_replies": (Node, "execute", _execute_through_library),
}

if __name__ == "__main__":
    # Workers are forked, so they inherit the change.
    with patch.object(*REPLACEMENTS[sys.argv.pop(1)]):
        main()
