"""The opening request of a socket. No I/O."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs

from websockets.http11 import Request
from websockets.server import ServerProtocol

_PATH = re.compile(r"/tickets/([^/?]*)/ws(?:\?(.*))?")


class Opening(NamedTuple):
    response: bytes
    ticket_id: str | None = None
    """None if the request was refused."""
    token: str | None = None


def open_socket(request_bytes: bytes) -> Opening:
    """Accepts even a bad token: a refusal at this stage could not carry a close code."""
    protocol = ServerProtocol()
    protocol.receive_data(request_bytes)
    request = next(iter(protocol.events_received()), None)
    if not isinstance(request, Request):
        return Opening(b"".join(protocol.data_to_send()))
    path = _PATH.fullmatch(request.path)
    response = protocol.accept(request) if path else protocol.reject(404, "No such socket.\n")
    # The parser is a generator that refers to its protocol. Left so, only the collector frees them.
    protocol.parser.close()
    if path is None or response.status_code != 101:
        return Opening(response.serialize())
    tokens = parse_qs(path[2] or "").get("token") or [
        header[7:].strip()
        for header in request.headers.get_all("Authorization")
        if header.lower().startswith("bearer ")
    ]
    return Opening(response.serialize(), path[1], tokens[0] if tokens else None)
