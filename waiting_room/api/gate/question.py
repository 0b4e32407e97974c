"""What a guard asks the gate: the visitor's request as it describes it, and its own options."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

from waiting_room.entry.address import client_address
from waiting_room.middleware.visit import Visit, checked_referrer
from waiting_room.web.call import Call

_URL = re.compile(r"(https?://[^/?#\s]+)((?:/|\?|$).*)", re.DOTALL)


class Options(NamedTuple):
    redirect: bool = False
    subject: str | None = None
    fail_open: bool = False
    again: bool = False
    """nginx's second call, whose reply goes to the visitor, a yes included."""
    middleware: bool = False
    refusal_status: int = 401


@lru_cache(maxsize=1024)
def options_of(query: bytes) -> Options:
    # The first of two values counts.
    given = dict(reversed(parse_qsl(query.decode("latin-1"), keep_blank_values=True)))
    status = given.get("refusalStatus", "")
    return Options(
        given.get("redirect") == "true",
        given.get("subject"),
        given.get("failOpen") == "true",
        given.get("again") == "true",
        given.get("middleware") == "true",
        int(status) if re.fullmatch("4[0-9][0-9]", status) else 401,
    )


class Question:
    __slots__ = ("_call", "base_url", "has_site_key", "options", "queue_id", "subpath", "visit")

    def __init__(self, call: Call, *, has_site_key: bool) -> None:
        self._call = call
        self.queue_id = call.queue_id
        self.has_site_key = has_site_key
        self.subpath = _subpath(call)
        options, target = options_of(call.query), self.header(b"x-forwarded-uri")
        if self.subpath is not None:
            # The query is the visitor's own.
            options = Options(options.redirect)
        elif target and (options.middleware or options.fail_open):
            # A proxy is asking, and Caddy passes on the visitor's query unless it has its own.
            is_own = target.partition("?")[2] != call.query.decode("latin-1")
            options = options._replace(middleware=False, fail_open=options.fail_open and is_own)
        self.options = options
        base_url = options.middleware and self.header(b"x-waiting-room-base")
        self.base_url = base_url or call.services.settings.base_url

        is_believed = has_site_key or options.middleware
        if url := is_believed and _URL.fullmatch(self.header(b"x-waiting-room-url")):
            origin, target = url[1], url[2] if url[2].startswith("/") else f"/{url[2]}"
        else:
            origin = self._forwarded_origin()
            target = (target or "/") if origin else ""
        path, _, query = target.partition("?") if target.startswith("/") else ("", "", "")
        self.visit = Visit(
            self.header(b"x-forwarded-method") or call.method,
            origin,
            path,
            query,
            self.header(b"x-session-token"),
            self.header(b"cookie"),
            self.header(b"accept"),
        )

    def header(self, name: bytes) -> str:
        """Empty if there is none. HTTP/2 may split the cookies over several headers."""
        call = self._call
        if len(call.headers) == len(call.raw_headers):
            return call.headers.get(name, b"").decode("latin-1")
        return "; ".join(
            value.decode("latin-1") for each, value in call.raw_headers if each == name
        )

    def _forwarded_origin(self) -> str:
        host = _first(self.header(b"x-forwarded-host"))
        scheme = "https" if _first(self.header(b"x-forwarded-proto")).lower() == "https" else "http"
        return host and f"{scheme}://{host}"

    @property
    def paths(self) -> list[str]:
        """Each way in which the guard names the path. Envoy puts it after the gate's own."""
        if " " in self.visit.query:
            # The header came twice, so its first path may be the visitor's own word.
            return []
        return [path for path in (self.visit.path, self.subpath) if path]

    @property
    def methods(self) -> set[str]:
        """Likewise. After a subpath, the request to the gate has the visitor's own method."""
        return {self.visit.method} | (set() if self.subpath is None else {self._call.method})

    @property
    def address(self) -> str:
        """The visitor's, if the guard has a site key."""
        named = self.header(b"x-waiting-room-address") or self.header(b"x-forwarded-for")
        last = named.replace(";", ",").rpartition(",")[2]
        return client_address(last or self._call.peer, (), ()).hex()

    @property
    def is_preflight(self) -> bool:
        """With a body or another method's name, a site might take it for a real call."""
        lengths = self.header(b"content-length") + self.header(b"x-forwarded-content-length")
        others = (b"transfer-encoding", b"content-type", b"x-http-method-override")
        return (
            self.methods == {"OPTIONS"}
            and bool(self.header(b"access-control-request-method"))
            and not (lengths.strip("0") or any(map(self.header, others)))
        )

    @property
    def is_by_script(self) -> bool:
        # Middleware that calls with `fetch` cannot pass the header on under its own name.
        forwarded = self.options.middleware and self.header(b"x-forwarded-sec-fetch-mode")
        mode = forwarded or self.header(b"sec-fetch-mode")
        # Browsers send no Sec-Fetch headers to a site on plain HTTP.
        return mode not in ("", "navigate") or self.is_by_htmx

    @property
    def is_by_htmx(self) -> bool:
        return self.header(b"hx-request") == "true"

    @property
    def comes_from_another_site(self) -> bool:
        """Whether a browser may be withholding the site's `SameSite=Strict` cookies."""
        site = self.header(b"sec-fetch-site")
        return site == "cross-site" if site else bool(self.header(b"upgrade-insecure-requests"))

    @property
    def page_behind(self) -> str | None:
        """The site's own page whose form or script made this request."""
        for name in (b"hx-current-url", b"referer"):
            if (url := self.header(name)).startswith(f"{self.visit.origin}/") and self.visit.origin:
                return url
        return None

    @property
    def referrer(self) -> str | None:
        """The other site's page that the visitor followed a link on."""
        url = self.header(b"referer")
        is_ours = url.startswith((f"{self.visit.origin}/", f"{self.base_url}/"))
        return None if is_ours else checked_referrer(url)


def encoded(text: str) -> str:
    return quote(text, safe="", encoding="latin-1", errors="replace")


def _first(values: str) -> str:
    """Each proxy of a chain may add a value. The first is what the visitor asked for."""
    return values.replace(";", ",").partition(",")[0].strip()


def _subpath(call: Call) -> str | None:
    """As it came over the wire."""
    if "path" not in call.params or call.request is None:
        return None
    raw_path: str = call.request.scope["raw_path"].decode("latin-1")
    return "/" + "".join(raw_path.split("/", 3)[3:]) if call.params["path"] else ""
