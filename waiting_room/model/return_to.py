"""Holds the address that a visitor is sent back to within the queue's allowed origins."""

import re
from collections.abc import Collection
from string import punctuation
from urllib.parse import quote

from waiting_room.errors import InvalidRequest
from waiting_room.model.origins import DEFAULT_PORTS

MAX_RETURN_TO_LENGTH = 8192

# Narrower than any URL parser on purpose. Parsers and browsers disagree about user names,
# backslashes and white space before the path, and a disagreement there is an open redirect.
_ADDRESS = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<rest>[/?#][^\x00-\x1f\x7f\ud800-\udfff]*)?",
    re.ASCII | re.IGNORECASE,
)
_KEPT_AS_TYPED = "".join(set(punctuation) - set('"<>\\'))


def checked_return_to(
    return_to: str, allowed_origins: Collection[str], field: str = "returnTo"
) -> str:
    """`return_to` in ASCII, rebuilt on the allowed origin that it matched."""
    if len(return_to) > MAX_RETURN_TO_LENGTH:
        raise InvalidRequest((field, f"must have at most {MAX_RETURN_TO_LENGTH} characters"))
    address = _ADDRESS.fullmatch(return_to.strip())
    if address is None:
        raise InvalidRequest(
            (field, "must be a full address, such as https://shop.example/checkout")
        )
    scheme = address["scheme"].lower()
    origin = f"{scheme}://{address['host'].lower()}"
    if address["port"] and int(address["port"]) != DEFAULT_PORTS[scheme]:
        origin += f":{int(address['port'])}"
    if origin not in allowed_origins:
        raise InvalidRequest((field, f"{origin} is not among the queue's allowedOrigins"))
    rest = quote(address["rest"] or "", safe=_KEPT_AS_TYPED)
    return origin + (rest if rest.startswith("/") else f"/{rest}")
