"""Reads a guard's request with no Python for each header.

A guard asks about every request of a site, each time in other bytes. But it sends few different
lists of header names, so the meaning of each list is worked out once.
"""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from waiting_room.model.ids import QUEUE_ID

MAX_REQUEST_BYTES = 8192
_TARGET = re.compile(rb"/gate/(%b)(?:\?([!-\"$-~]*))?" % QUEUE_ID.pattern.encode())
_FOR_THE_SERVER = {
    b"content-length",
    b"transfer-encoding",
    b"expect",
    b"upgrade",
    b"proxy-connection",
}
_FOR_THE_ROUTE = {b"x-session-token", b"access-control-request-method"}
_READ = (b"cookie", b"connection", b"x-forwarded-uri", b"x-waiting-room-url", b"x-waiting-room-key")


class Names(NamedTuple):
    """A request's header names, and how it spells those that the fast paths read."""

    lowered: tuple[bytes, ...]
    is_usual: bool
    cookie: bytes
    connection: bytes
    uri: bytes
    url: bytes
    key: bytes


Request = tuple[str, bytes, Names, dict[bytes, bytes]]
"""The queue's id, the query, and the headers as they are spelled."""


@lru_cache(maxsize=1024)
def _names(spelled: tuple[bytes, ...]) -> Names | None:
    by_lowered = {name.lower(): name for name in spelled}
    if len(by_lowered) < len(spelled) or not _FOR_THE_SERVER.isdisjoint(by_lowered):
        return None
    read = (by_lowered.get(name, b"") for name in _READ)
    return Names(tuple(by_lowered), _FOR_THE_ROUTE.isdisjoint(by_lowered), *read)


@lru_cache(maxsize=4096)
def _target(url: bytes) -> tuple[str, bytes] | None:
    found = _TARGET.fullmatch(url)
    return found and (intern(found[1].decode()), found[2] or b"")


class Reader:
    def __init__(self) -> None:
        self._fields: dict[bytes, bytes] = {}
        self._urls: list[bytes] = []
        # The parser's callbacks are methods of built-in types, which cost no Python call.
        self.on_header, self.on_url = self._fields.__setitem__, self._urls.append
        self._parser = HttpRequestParser(self)

    def read(self, data: bytes) -> Request | None:
        """None unless `data` is one whole request with no body, on a connection that stays."""
        if len(data) > MAX_REQUEST_BYTES or not data.endswith(b"\r\n\r\n"):
            return None
        fields = self._fields
        fields.clear()
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            pass
        else:
            # A repeated header, or a second request, would leave lines over.
            names = data.count(b"\n") == len(fields) + 2 and _names(tuple(fields))
            if (
                names
                and fields.get(names.connection, b"keep-alive") == b"keep-alive"
                and self._parser.get_http_version() == "1.1"
            ):
                target = _target(self._urls.pop())
                return target and (target[0], target[1], names, fields.copy())
        self._urls.clear()
        self._parser = HttpRequestParser(self)
        return None
