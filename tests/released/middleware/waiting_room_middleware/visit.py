"""The parts of a request that decide what happens to it."""

from collections.abc import Container, Iterable
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

CODE_PARAMETER = "wr_code"
COOKIE_CHECK_PARAMETER = "wr_check"
COOKIE_PREFIX = "wr_session_"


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
        if self.session_header:
            return self.session_header
        prefix = f"{COOKIE_PREFIX}{queue_id}="
        # http.cookies gives up on the whole header when one of the site's own cookies is odd.
        for cookie in self.cookies.split(";"):
            if (cookie := cookie.strip()).startswith(prefix):
                return cookie[len(prefix) :]
        return ""

    def code(self, queue_id: str) -> str | None:
        """A code starts with its queue's id. Another queue's is left for a guard further in."""
        code = self._step(CODE_PARAMETER)
        return None if code and "." in code and not code.startswith(f"{queue_id}.") else code

    @property
    def checks_cookie(self) -> bool:
        return self._step(COOKIE_CHECK_PARAMETER) is not None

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
    ours = (CODE_PARAMETER, COOKIE_CHECK_PARAMETER)
    kept = [pair for pair in query.split("&") if query and pair.partition("=")[0] not in ours]
    return "?" + "&".join([*kept, *added]) if kept or added else ""


def picked_headers(
    headers: Iterable[tuple[bytes, bytes]], names: Container[bytes]
) -> dict[bytes, str]:
    picked: dict[bytes, str] = {}
    for name, value in headers:
        if name in names:
            text = value.decode("latin-1")
            # HTTP/2 may split the cookies over several headers.
            picked[name] = f"{picked[name]}; {text}" if name in picked else text
    return picked
