"""The page's styles and scripts, held in memory and compressed once."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

STATIC_DIR = Path(__file__).parent / "static"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}


@dataclass(frozen=True)
class Content:
    media_type: str
    plain: bytes
    gzipped: bytes

    @classmethod
    def of(cls, media_type: str, plain: bytes) -> "Content":
        return cls(media_type, plain, gzip.compress(plain, mtime=0))


@cache
def assets() -> dict[str, Content]:
    return {
        file.relative_to(STATIC_DIR).as_posix(): Content.of(
            MEDIA_TYPES[file.suffix], file.read_bytes()
        )
        for file in sorted(STATIC_DIR.rglob("*"))
        if file.suffix in MEDIA_TYPES
    }


@cache
def assets_version() -> str:
    """Part of every asset's address, so that a browser or a CDN may keep it for ever."""
    return hashlib.sha256(b"".join(asset.plain for asset in assets().values())).hexdigest()[:12]
