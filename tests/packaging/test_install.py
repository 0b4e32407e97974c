"""Installed away from the checkout, and started in an empty home, it runs the story."""

import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests import test_story
from tests.packaging.checkout import CHECKOUT, copy_as_the_dockerfile_does
from tests.stores.embedded.users import processes_in
from tests.support.api import Api, eventually
from tests.support.deployment import environment
from tests.support.programs import require
from tests.support.stores import free_port
from waiting_room.stores.embedded.folder import user_folder

UV = Path(sys.executable).with_name("uv")
PACKAGES = "waiting_room", "admin/waiting_room_admin"
pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(new_folder):
    return copy_as_the_dockerfile_does(new_folder())


@pytest.fixture(scope="module")
def wheel(source, new_folder):
    folder = new_folder()
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    git = require("git"), "-C", source, "-c", "user.name=tests", "-c", "user.email=tests@localhost"
    shutil.copy(CHECKOUT / ".gitignore", source)
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]:
        run(*git, *words)
    return f"git+{source.as_uri()}"


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(source, wheel):
    wanted = {
        str(file.relative_to((source / package).parent))
        for package in PACKAGES
        for file in (source / package).rglob("*")
        if file.is_file()
    }
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == wanted
    assert {Path(name).suffix for name in held} >= {".lua", ".sql", ".html", ".js", ".css", ".po"}


IMPORT_ALL = """
import importlib, pkgutil, sys
for name in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if not module.name.endswith(("__main__", ".env", ".django", ".flask")):
            importlib.import_module(module.name)
"""


def test_the_server_and_the_middleware_each_outlive_the_other(source, wheel, new_folder):
    venv, uv = new_folder(), (UV, "--system-certs", "--no-config")
    run(*uv, "venv", "--python", sys.executable, venv)
    install = *uv, "pip", "install", "--python", venv, "-c", CHECKOUT / "requirements.lock"
    uninstall = *uv, "pip", "uninstall", "--python", venv
    middleware = source / "integrations/python"
    import_all = venv / "bin/python", "-I", "-c", IMPORT_ALL

    run(*install, wheel, middleware)
    run(*uninstall, "waiting-room-middleware")
    assert list(venv.glob("lib/*/site-packages/waiting_room_middleware*")) == []
    run(*import_all, "waiting_room", "waiting_room_admin")

    run(*install, middleware)
    run(*uninstall, "waiting-room-server")
    run(*import_all, "waiting_room_middleware")


def test_the_server_runs_the_middlewares_own_files():
    for file in (CHECKOUT / "waiting_room/middleware").glob("[!_]*.py"):
        assert file.samefile(CHECKOUT / "integrations/python/waiting_room_middleware" / file.name)


class Installation:
    """Has only the dependencies that the package declares."""

    def __init__(self, folder, requirement, python, user):
        venv, self.home = folder / "venv", folder / "home"
        uv = UV, "--system-certs", "--no-config"
        run(*uv, "venv", "--python", python, venv)
        constraints = "--constraints", CHECKOUT / "requirements.lock"
        run(*uv, "pip", "install", "--python", venv, *constraints, requirement)
        self.program, self.port = venv / "bin/waiting-room", free_port()
        self.home.mkdir(mode=0o700)
        inherited = environment({"port": self.port, "workers": 1, "drain_seconds": 0}).items()
        variables = {k: v for k, v in inherited if not k.startswith(("XDG_", "PYTHON", "VIRTUAL"))}
        variables |= {"HOME": str(self.home), "PATH": os.defpath}
        self.options = {"env": variables, "cwd": self.home}
        if user != os.geteuid():
            # Folders only, so that bytecode can be kept. The files are links into uv's cache.
            for path in self.home, *venv.glob("lib/**/"):
                os.chown(path, user, user)
            self.options |= {"user": user, "group": user, "extra_groups": []}

    async def tell_the_story(self):
        log = self.home / "serve.log"
        with log.open("w") as output:
            serve = subprocess.Popen(
                [self.program, "serve"], stdout=output, stderr=output, **self.options
            )
        try:
            await eventually(lambda: "Next," in log.read_text() or serve.poll() is not None, 600)
            assert serve.poll() is None, log.read_text()
            await self._use()
        finally:
            serve.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                serve.wait(120)
            serve.kill()
        assert serve.wait() == 0
        assert "Traceback" not in log.read_text()
        assert processes_in(self.home) == []
        return log.read_text()

    async def _use(self):
        keys = json.loads(run(self.program, "tenant:create", "my-shop", "--json", **self.options))
        tenant = SimpleNamespace(
            id=keys["id"], api_key=keys["apiKey"], publishable_key=keys["publishableKey"]
        )
        async with Api(f"http://127.0.0.1:{self.port}", tenant) as api:
            await test_story.test_a_fan_joins_on_one_instance_and_is_admitted_through_the_other(
                api, api
            )
            queue_id = await api.create_queue()
            page = await api.get(f"/wait/{queue_id}", headers={"Accept-Language": "hr"})
            assert 'lang="hr"' in page.text
            assert "class WaitingRoom " in page.text
            console = await api.get("/admin", follow_redirects=True)
            assets = re.findall(r'(?:src|href)="([^":]+\.(?:js|css)[^"]*)"', console.text)
            assert assets
            for asset in assets:
                assert (await api.get(console.url.join(asset))).status_code == 200


async def test_from_a_wheel_as_root(wheel, new_folder):
    if os.geteuid() != 0:
        pytest.skip("the tests are not run as root")
    installation = Installation(new_folder(), wheel, sys.executable, 0)
    # One download is enough, and the next test makes it.
    cache = user_folder("XDG_CACHE_HOME", ".cache").parent
    installation.options["env"]["XDG_CACHE_HOME"] = str(cache)
    await installation.tell_the_story()


async def test_from_a_git_url_as_an_ordinary_user(git_url, new_folder):
    # Root's own Python may be in its home, which is closed to others.
    python = require("/usr/bin/python3") if os.geteuid() == 0 else sys.executable
    folder = new_folder()
    installation = Installation(
        folder, git_url, python, os.geteuid() or pwd.getpwnam("nobody").pw_uid
    )
    assert "Fetching Valkey and Postgres" in await installation.tell_the_story()

    (folder / "read-only").mkdir(mode=0o555)
    command = [installation.program, "serve", "--data-dir", folder / "read-only"]
    refused = subprocess.run(
        command, capture_output=True, text=True, timeout=120, **installation.options
    )
    assert refused.stderr == (
        f"waiting-room: Cannot use the data folder {folder}/read-only (Permission denied): "
        "set WAITING_ROOM_DATA_DIR to a folder that you can write to\n"
    )
