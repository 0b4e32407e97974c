"""Postgres refuses to run as root, and root's folders are closed to everyone else.

So under root it runs as `nobody`, keeping one capability that lets it pass through closed folders
to its programs and its data. No folder's permissions change.
"""

import functools
import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path

from waiting_room.errors import SetupError

# The first only reads and is preferred. Docker grants only the second.
CAPABILITIES = ("dac_read_search", "dac_override")


def _nobody() -> tuple[int, int]:
    with suppress(KeyError):
        account = pwd.getpwnam("nobody")
        return account.pw_uid, account.pw_gid
    return 65534, 65534


@functools.cache
def unprivileged() -> tuple[str, ...]:
    """What to put before a command so that it does not run as root."""
    if os.geteuid() != 0:
        return ()
    user, group = _nobody()
    for capability in CAPABILITIES:
        prefix = (
            "setpriv",
            f"--reuid={user}",
            f"--regid={group}",
            "--clear-groups",
            "--no-new-privs",
            # Without this, access(2) ignores the capability and Postgres cannot find itself.
            "--securebits=+no_setuid_fixup",
            f"--inh-caps=-all,+{capability}",
            f"--ambient-caps=+{capability}",
        )
        with suppress(FileNotFoundError):
            if subprocess.run([*prefix, "true"], capture_output=True, timeout=30).returncode == 0:
                return prefix
    raise SetupError(
        "Postgres does not run as root, and setpriv (util-linux) is missing or not permitted: "
        "run as an ordinary user, or set WAITING_ROOM_DATABASE_URL"
    )


def hand_over(folder: Path) -> None:
    """Makes `folder` the property of the user that `unprivileged` commands run as."""
    user, group = _nobody()
    if os.geteuid() == 0 and folder.stat().st_uid != user:
        for path in [*folder.rglob("*"), folder]:
            os.chown(path, user, group, follow_symlinks=False)
