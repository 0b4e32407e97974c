"""Which paths a middleware guards."""

import posixpath
import re
from collections.abc import Iterable

_SLASHES = re.compile("/{2,}")
_NOT_A_PREFIX = re.compile(r"[*?{<]|:/")


class Paths:
    """Whole path segments: `/checkout` covers `/checkout/pay`, but not `/checkout-help`."""

    def __init__(self, paths: str | Iterable[str]) -> None:
        paths = [paths] if isinstance(paths, str) else list(paths)
        for path in filter(_NOT_A_PREFIX.search, paths):
            raise ValueError(f"paths takes plain prefixes such as /checkout, not {path!r}")
        self._prefixes = tuple(_between_slashes(path.strip()) for path in paths)
        if not self._prefixes:
            raise ValueError("paths is empty, so nothing would be guarded")

    def __contains__(self, path: str) -> bool:
        # To a router whose pattern ends in `$`, a final line break is not there.
        path = _between_slashes(path.removesuffix("\n"))
        if path.startswith(self._prefixes):
            return True
        # Servers of static files resolve /help/../checkout.
        return "/." in path and f"{posixpath.normpath(path)}/".startswith(self._prefixes)


def _between_slashes(path: str) -> str:
    # Some routers take //checkout for /checkout.
    return _SLASHES.sub("/", f"/{path}/")
