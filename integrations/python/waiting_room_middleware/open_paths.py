"""Which requests a queue's `openPaths` let past the guard."""

import fnmatch
import re
from collections.abc import Iterable
from urllib.parse import unquote

DEFAULT_OPEN_PATHS = ("/robots.txt", "/favicon.ico", "/.well-known/*")
"""These open only GET and HEAD."""
AMBIGUOUS = re.compile(r"/\.\.?(?:/|$)|[\\;#\x00-\x20]|%(?:2[35ef]|3[bf]|5c|[01])", re.IGNORECASE)
"""What a site might read as another path than the one that we matched."""


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    # fnmatch's expressions cannot backtrack without end, however many stars there are.
    each = (fnmatch.translate(unquote(pattern).replace("[", "[[]")) for pattern in patterns)
    return re.compile("|".join(each) or "(?!)")


class OpenPaths:
    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._reading = _any_of(patterns)
        self._writing = _any_of(each for each in patterns if each not in DEFAULT_OPEN_PATHS)

    def opens(self, method: str, path: str) -> bool:
        """`path` is as it came over the wire, one character a byte, and without its query."""
        patterns = self._reading if method in ("GET", "HEAD") else self._writing
        text = path if path.isascii() and "%" not in path else unquote(path.encode("latin-1"))
        return bool(patterns.match(text)) and path.startswith("/") and not AMBIGUOUS.search(path)
