"""The command's values as people type them, checked before anything is created."""

import math
import os
import resource
from pathlib import Path

import httpx

from waiting_room.errors import SetupError
from waiting_room.runtime.listeners import raise_open_file_limit
from waiting_room_admin.simulation.plan import Kind

SPARE_FILES = 100


def service_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    has_more = url.query or url.fragment or url.userinfo or (url.port or 0) > 65535
    if url.scheme not in ("http", "https") or not url.host or has_more:
        raise SetupError("--url must be the service's address, such as https://queue.example.com.")
    return str(url)


def api_key(text: str | None) -> str:
    key = (text or "").strip()
    if not (key.startswith("wr_sk_") and key.isascii() and key.isprintable()):
        raise SetupError("Give an API key (wr_sk_…) in WAITING_ROOM_API_KEY or as --api-key.")
    return key


def mix(text: str) -> dict[Kind, float]:
    kinds = {kind.removesuffix("s"): kind for kind in Kind}
    weights = {}
    for part in filter(str.strip, text.lower().split(",")):
        name, _, number = part.partition("=")
        try:
            kind = kinds[name.strip().replace("_", "-").removesuffix("s")]
            weight = float(number.strip().removesuffix("%"))
        except (KeyError, ValueError):
            weight = math.nan
        if not 0 <= weight <= 1e9:
            raise SetupError(
                f"--mix: {part.strip()!r} is not a kind and its weight, such as buyers=80. "
                f"The kinds are {', '.join(Kind)}."
            )
        weights[kind] = weight
    if not any(weights.values()):
        raise SetupError("--mix: at least one kind needs a weight above 0.")
    return weights


def report_path(path: Path) -> Path:
    path = path.expanduser()
    if path.is_dir():
        raise SetupError(f"--report: {path} is a folder. Give a file's name.")
    if not (path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)):
        raise SetupError(f"--report: {path} cannot be written. Does its folder exist?")
    return path


def make_room_for_sockets(visitors: int) -> None:
    raise_open_file_limit()
    max_visitors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SPARE_FILES
    if visitors > max_visitors:
        raise SetupError(
            f"Each visitor may need a socket, and the open-file limit leaves room for "
            f"{max_visitors:,}. "
            "Lower --visitors, or raise `ulimit -n`."
        )
