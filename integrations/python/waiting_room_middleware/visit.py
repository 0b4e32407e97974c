"""The parts of a request that decide what happens to it."""

import re
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

CODE_PARAMETER = "wr_code"
COOKIE_CHECK_PARAMETER = "wr_check"
REFERRER_PARAMETER = "wr_referrer"
COOKIE_PREFIX = "wr_session_"
MAX_REFERRER_LENGTH = 512
QUEUE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
CREDENTIAL = re.compile(r"[A-Za-z0-9._~+/=-]{1,4096}")
_REFERRER = re.compile(r"(?:https?|android-app)://[!-~]+")


class Visit(NamedTuple):
    """Text is as it came over the wire: percent-encoded, and otherwise one character a byte."""

    method: str
    origin: str
    path: str
    query: str
    session_header: str
    cookies: str
    accept: str

    @property
    def wants_page(self) -> bool:
        return "text/html" in self.accept and not self.session_header

    def token(self, queue_id: str) -> str:
        return next(iter(self.tokens(queue_id)), "")

    def tokens(self, queue_id: str) -> list[str]:
        """The newest first. After a change of `cookieDomain`, a browser has two for a while."""
        if self.session_header:
            return [self.session_header]
        prefix = f"{COOKIE_PREFIX}{queue_id}="
        if prefix not in self.cookies:
            return []
        # http.cookies gives up on the whole header when one of the site's own cookies is odd.
        cookies = map(str.strip, reversed(self.cookies.split(";")))
        return [cookie[len(prefix) :] for cookie in cookies if cookie.startswith(prefix)][:2]

    def code(self, queue_id: str) -> str | None:
        """A code starts with its queue's id. Another queue's is left for a guard further in."""
        code = self._step(CODE_PARAMETER)
        return None if code and "." in code and not code.startswith(f"{queue_id}.") else code

    @property
    def checks_cookie(self) -> bool:
        return self._step(COOKIE_CHECK_PARAMETER) is not None

    @property
    def referrer(self) -> str:
        """Percent-encoded."""
        return self._step(REFERRER_PARAMETER) or ""

    def _step(self, parameter: str) -> str | None:
        """The value of one of our own parameters, on a browser's way back from the line."""
        if self.method != "GET" or parameter not in self.query:
            return None
        pairs = (pair.partition("=") for pair in self.query.split("&"))
        return {name: value for name, _, value in pairs}.get(parameter)

    def clean_url(self, *added: str) -> str:
        address = self.origin + self.path + query_without_steps(self.query, *added)
        return quote(address, safe=punctuation, encoding="latin-1")


def query_without_steps(query: str, *added: str) -> str:
    """With its `?`, if anything is left. The site's own parameters stay byte for byte."""
    ours = (CODE_PARAMETER, COOKIE_CHECK_PARAMETER, REFERRER_PARAMETER)
    kept = [pair for pair in query.split("&") if query and pair.partition("=")[0] not in ours]
    return "?" + "&".join([*kept, *added]) if kept or added else ""


def checked_referrer(url: str) -> str | None:
    """One that is too long loses its query. It must never cost a visitor their way."""
    url = url if len(url) <= MAX_REFERRER_LENGTH else url.partition("?")[0]
    return url if len(url) <= MAX_REFERRER_LENGTH and _REFERRER.fullmatch(url) else None
