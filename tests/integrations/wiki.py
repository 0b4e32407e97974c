"""DokuWiki from Debian's package: an application that knows nothing of the waiting room."""

import hashlib
from pathlib import Path

import pytest

from tests.integrations.servers import running
from tests.support.programs import require
from tests.support.stores import free_port

PACKAGE = Path("/usr/share/dokuwiki")
USER, PASSWORD = "ana", "correct horse"
_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp"


def wiki(folder):
    """Its settings and data are in `folder`. Anyone may read, and one user may write."""
    if not PACKAGE.is_dir():
        pytest.skip("Debian's dokuwiki is not installed")
    for name in _FOLDERS.split():
        (folder / name).mkdir()
    settings = {"savedir": folder, "title": "Club", "useacl": 1, "dnslookups": 0, "updatecheck": 0}
    digest = hashlib.sha1(PASSWORD.encode()).hexdigest()
    files = {
        "prepend.php": f"<?php define('DOKU_CONF', '{folder}/');",
        "local.php": "<?php " + "".join(f"$conf['{k}'] = '{v}';" for k, v in settings.items()),
        "users.auth.php": f"{USER}:{digest}:Ana Horvat:ana@shop.example:user\n",
        "acl.auth.php": "* @ALL 1\n* @user 16\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    port = free_port()
    options = [f"-dauto_prepend_file={folder}/prepend.php", f"-dsession.save_path={folder}/tmp"]
    options += ["-dupload_max_filesize=20M", "-dpost_max_size=20M", "-ddisplay_errors=0"]
    command = [require("php"), *options, "-S", f"127.0.0.1:{port}", "-t", PACKAGE]
    return running(command, port, folder)
