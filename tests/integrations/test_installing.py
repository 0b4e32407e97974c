"""Each package installs by its guide's command, with no server and no network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.servers import INTEGRATIONS, ROOT
from tests.support.guides import code_blocks
from tests.support.programs import require

IMPORT_WITHOUT_THE_SERVER = """
import os, sys
sys.modules["waiting_room"] = None
from waiting_room_middleware import asgi, django, flask, wsgi
assert asgi.__file__.startswith(os.getcwd()), asgi.__file__
"""


@pytest.fixture
def run(tmp_path):
    def in_a_new_project(*command, **variables):
        environment = os.environ | {"CLONE": str(ROOT)} | variables
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return in_a_new_project


def test_python(run, tmp_path):
    (command,) = code_blocks("middleware.md#python", "sh")
    offline = "--offline --no-cache --no-deps --no-build-isolation --target ."
    uv = Path(sys.executable).with_name("uv")
    run("sh", "-c", f"'{uv}' {command.strip()} {offline} --python '{sys.executable}'")
    run(sys.executable, "-c", IMPORT_WITHOUT_THE_SERVER)
    assert (tmp_path / "waiting_room_middleware/py.typed").exists()
    (metadata,) = [file.read_text() for file in tmp_path.glob("*.dist-info/METADATA")]
    assert metadata.count("Requires-Dist") == metadata.count("Requires-Dist: httpx") == 1


def test_node(run, tmp_path):
    require("npm")
    (tmp_path / "package.json").write_text("{}")
    offline = {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    run(
        "sh",
        "-c",
        *code_blocks("middleware.md#node", "sh"),
        npm_config_cache=str(tmp_path / "cache"),
        **offline,
    )
    (installed,) = (tmp_path / "node_modules").glob("[!.]*")
    assert {file.name for file in installed.iterdir()} == {"LICENSE", "package.json", "src"}
    for framework in ("express", "fastify", "web"):
        script = f"import {{ requireSession }} from 'waiting-room-middleware/{framework}'"
        run(require("node"), "--input-type=module", "--eval", script)


def test_php(run, tmp_path):
    require("composer")
    needed = json.loads((INTEGRATIONS / "php/composer.json").read_text())["require"]
    project = {
        "repositories": {"packagist.org": False},
        "provide": {name: "*" for name in needed if "/" in name},
    }
    (tmp_path / "composer.json").write_text(json.dumps(project))
    settings = {"COMPOSER_HOME": str(tmp_path / "home"), "COMPOSER_DISABLE_NETWORK": "1"}
    run(
        "sh",
        "-ec",
        *code_blocks("middleware.md#symfony", "sh"),
        COMPOSER_NO_INTERACTION="1",
        **settings,
    )
    script = r"require 'vendor/autoload.php'; echo (new WaitingRoom\RequireSession('q1'))->queue;"
    assert run(require("php"), "-r", script) == "q1"
