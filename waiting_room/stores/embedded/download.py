"""Installs the servers from conda-forge: `python -m waiting_room.stores.embedded.download PREFIX`.

It is a process of its own, ending in `os._exit`, because py-rattler starts threads and can crash
while the interpreter shuts down. A failure's cause is its standard output.
"""

import asyncio
import os
import sys
import tempfile
import threading
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

from waiting_room.stores.embedded.programs import PACKAGES

SOLVE_SECONDS = 180


async def download(prefix: Path, scratch: Path) -> None:
    solving = solve(
        ["conda-forge"],
        PACKAGES,
        gateway=Gateway(cache_dir=scratch / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    records = await asyncio.wait_for(solving, SOLVE_SECONDS)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr, flush=True)
    await install(records, prefix, cache_dir=scratch / "packages", show_progress=True)


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(prefix: Path) -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        prefix.mkdir()
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            asyncio.run(download(prefix, Path(scratch)))
    except BaseException as error:
        print(" ".join(str(error).split())[:200] or type(error).__name__, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
