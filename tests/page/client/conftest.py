import os
import subprocess
from pathlib import Path

import pytest

from tests.support.browser import node_module
from tests.support.programs import require

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "integrations" / "javascript" / "client"


@pytest.fixture
def project(tmp_path):
    """A user's project, with the client and `ws` installed."""
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules" / "waiting-room-client").symlink_to(PACKAGE)
    (tmp_path / "node_modules" / "ws").symlink_to(node_module("ws"))
    return tmp_path


@pytest.fixture
def node(project):
    """Runs Node in the project. It must end by itself, so a timer left running fails the test."""

    def run(*words, **environment):
        result = subprocess.run(
            [require("node"), *words],
            cwd=project,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def backend_environment(service, tenant):
    """What backend.js reads."""
    return {
        "WAITING_ROOM_URL": service.url,
        "API_KEY": tenant.api_key,
        "PUBLISHABLE_KEY": tenant.publishable_key,
    }
