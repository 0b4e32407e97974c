"""The console's cookie. It names an API key without holding it, and ends when the key does."""

import time

from starlette.requests import cookie_parser

from waiting_room.errors import Forbidden, InvalidCredentials, NotFound
from waiting_room.model.tenant import Key
from waiting_room.tenants.registry import CACHE_SECONDS
from waiting_room.tokens.keyring import Keyring, UnreadableCiphertext
from waiting_room.web.call import Call

NAME = "waiting_room_console"
LIFE_SECONDS = 24 * 3600
GUARD_HEADER = "x-waiting-room-console"
"""Holds the id of the key that the page signed in with. No form can send it, and no script of
another origin, as no preflight allows it."""
_CONTEXT = "console-cookie/v1"


def seal(keyring: Keyring, key: Key, now: float) -> str:
    return keyring.encrypt(f"{key.tenant_id} {key.id} {int(now) + LIFE_SECONDS}", context=_CONTEXT)


def set_cookie(call: Call, value: str) -> tuple[str, str]:
    """The header that sets the cookie or, with an empty value, removes it."""
    # Behind a proxy only the browser knows the scheme, and it tells in `Origin`.
    address = call.header("origin") or call.services.settings.base_url
    secure = "; Secure" if address.startswith("https:") else ""
    life = LIFE_SECONDS if value else 0
    return (
        "set-cookie",
        f"{NAME}={value}; Max-Age={life}; Path=/; HttpOnly; SameSite=Strict{secure}",
    )


def sent_cookie(call: Call) -> str | None:
    for name, value in call.raw_headers:
        if name == b"cookie" and (found := cookie_parser(value.decode("latin-1")).get(NAME)):
            return found
    return None


def refuse_other_sites(call: Call) -> None:
    """SameSite alone would trust a sibling domain, such as the tenant's own shop."""
    is_read = call.method in ("GET", "HEAD")
    is_ours = call.header("sec-fetch-site") in (None, "none", "same-origin")
    if not is_ours or not (is_read or call.header(GUARD_HEADER)):
        raise Forbidden("The console's cookie works only from the console's own page.")


async def key_of_cookie(call: Call, cookie: str) -> Key:
    refuse_other_sites(call)
    ended = InvalidCredentials("This sign-in has ended. Sign in again.")
    try:
        tenant_id, key_id, ends_at = call.services.keyring.decrypt(cookie, context=_CONTEXT).split()
    except UnreadableCiphertext:
        raise ended from None
    if int(ends_at) <= time.time():
        raise ended
    if call.header(GUARD_HEADER) not in (None, key_id):
        # Tabs share the cookie. This one must not act on a tenant that it does not show.
        raise InvalidCredentials("Another key has signed in with this browser. Sign in again.")
    # The second look is for a key so new that this process has not seen it yet.
    for max_age_seconds in (CACHE_SECONDS, 0):
        try:
            tenant = await call.services.tenants.get(tenant_id, max_age_seconds=max_age_seconds)
        except NotFound:
            break
        key = next((key for key in tenant.keys.values() if key.id == key_id), None)
        if key and not tenant.disabled:
            return key
    raise ended
