"""The kinds of value in the settings that a guard reads."""

import re
from typing import Annotated

from pydantic import AfterValidator, AnyUrl, Field, ValidationError

from waiting_room.middleware.open_paths import AMBIGUOUS

_DOMAIN = re.compile(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]*|localhost")


def _open_path(text: str) -> str:
    pattern = text.strip()
    if not pattern.startswith(("/", "*")) or "?" in pattern:
        raise ValueError("must be a path without a query, such as /assets/* or /payment/notify")
    if AMBIGUOUS.search(pattern):
        raise ValueError(
            "could never be open: it has a dot segment, a space, a backslash, ; or #, "
            "or an encoded dot, slash or percent sign"
        )
    return pattern


def _cookie_domain(text: str) -> str:
    name = text.strip().removeprefix(".")
    try:
        # AnyUrl gives the lower-case ASCII form, which is what browsers compare.
        host = "" if set(name) & set("/:@?#\\") else AnyUrl(f"https://{name}").host
    except ValidationError:
        host = ""
    if not (host and _DOMAIN.fullmatch(host)):
        raise ValueError("must be a domain with no scheme, port or wildcard, such as shop.example")
    return host


OpenPath = Annotated[str, Field(max_length=300), AfterValidator(_open_path)]
CookieDomain = Annotated[str, Field(max_length=253), AfterValidator(_cookie_domain)]
SiteAddress = Annotated[str, Field(max_length=2000), AfterValidator(str.strip)]
