"""Where the page's buttons lead. None may lead to a guard that sends the visitor back here."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from waiting_room.middleware.open_paths import OpenPaths
from waiting_room.model.queue import QueueSettings


class Links(NamedTuple):
    return_url: str | None = None
    """The way back for a visitor who came with no `returnTo`."""
    site: str | None = None
    """Not known to be guarded."""
    open_site: str | None = None
    """Known not to be guarded, for the screens on which nobody can get past a guard."""
    sign_in: str | None = None


def links_of(queue: QueueSettings, return_to: str | None) -> Links:
    """`return_to` has been checked. A guard stands there, or the visitor would not be here."""
    # Someone called to a desk must stay on the page, which says where to go.
    first_origin = next(iter(queue.allowed_origins), None) if queue.mode == "capacity" else None
    return_url = queue.return_url or first_origin
    home = "/".join(return_to.split("/", 3)[:3]) if return_to else return_url
    guarded = return_to and _without_query(return_to)
    site, default, sign_in = (
        link if link and _without_query(link) != guarded else None
        for link in (home, return_url, queue.sign_in_url)
    )
    open_paths = tuple(queue.open_paths)
    open_site = next(
        (link for link in (site, default) if link and _is_open(link, open_paths)), None
    )
    return Links(return_url, site, open_site, sign_in)


def _without_query(address: str) -> str:
    return address.partition("#")[0].partition("?")[0].rstrip("/")


@lru_cache(maxsize=1024)
def _is_open(address: str, open_paths: tuple[str, ...]) -> bool:
    path = urlsplit(address).path or "/"
    return OpenPaths(open_paths).opens("GET", path.encode().decode("latin-1"))
