"""`./run`, in a stand-in project with no dependencies so that an install takes a moment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.checkout import CHECKOUT

PROJECT = """
[project]
name = "stand-in"
version = "1"
scripts = { where = "stand_in:where" }
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[tool.uv]
system-certs = true
"""
# Stands for a Debian Python, which lacks these modules until further packages are installed.
PYTHON_WITHOUT = """#!/bin/sh
case " {modules} " in *" $2 "*) exit 1;; esac
"{python}" "$@" || exit
if [ "$2" = venv ]; then
    echo 'import sys; sys.modules["ensurepip"] = None' >"$(echo "$4"/lib/*/site-packages)/none.pth"
fi
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my checkout"
    folder.mkdir()
    shutil.copy(CHECKOUT / "run", folder)
    (folder / "pyproject.toml").write_text(PROJECT)
    (folder / "requirements.lock").write_text("")
    (folder / "stand_in.py").write_text("def where(): print(__file__)")
    return folder


def start(project, *command, **environment):
    return subprocess.Popen(
        [project / "run", *command],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run(project, *command, **environment):
    process = start(project, *command, **environment)
    return *process.communicate(timeout=170), process.returncode


def python_without(modules, folder):
    script = folder / "python"
    script.write_text(PYTHON_WITHOUT.format(modules=modules, python=sys.executable))
    script.chmod(0o755)
    return str(script)


@pytest.fixture
def with_uv_only(tmp_path):
    uv_folder = Path(sys.executable).parent
    return {"PYTHON": python_without("pip", tmp_path), "PATH": f"{uv_folder}:{os.defpath}"}


def test_two_at_once_install_once_and_keep_standard_output_clean(project, with_uv_only):
    both = [start(project, "where", **with_uv_only) for _ in range(2)]
    outputs, messages = zip(*(process.communicate(timeout=170) for process in both), strict=True)
    assert outputs == (f"{project}/stand_in.py\n",) * 2
    assert "".join(messages).count("Installing dependencies") == 1
    assert run(project, "sh", "-c", 'echo "$0"; exit 7', "a b") == ("a b\n", "", 7)


def test_a_copied_checkout_runs_its_own_code(project, with_uv_only):
    run(project, "true", **with_uv_only)
    copy = shutil.copytree(project, project.with_name("copy"), symlinks=True)
    assert run(copy, "where", **with_uv_only)[0] == f"{copy}/stand_in.py\n"


def test_an_interrupted_install_starts_afresh(project, with_uv_only):
    run(project, "true", **with_uv_only)
    uv = project / ".venv/bin/uv"
    uv.unlink()
    uv.write_text("#!/bin/sh\nrm .venv/bin/where; kill -KILL $$")
    uv.chmod(0o755)
    (project / "requirements.lock").write_text("# changed")
    assert run(project, "where", **with_uv_only)[2] == 1
    assert run(project, "where", **with_uv_only)[0] == f"{project}/stand_in.py\n"


def test_pip_stands_in_for_a_missing_ensurepip(project, tmp_path):
    output, messages, _ = run(project, "where", PYTHON=python_without("", tmp_path))
    assert output == f"{project}/stand_in.py\n", messages
    assert not (project / ".venv/bin/pip3").exists()
    assert not (project / ".venv/bin/uv").is_symlink()


def test_with_no_installer_at_all_it_names_the_package(project, tmp_path):
    python = python_without("pip", tmp_path)
    _, messages, status = run(project, "where", PYTHON=python, PATH=os.defpath)
    assert status == 1
    assert messages.endswith("apt install python3-venv\n")


def test_an_unsuitable_python_is_named(project):
    refusal = "Python 3.11 or newer is needed. Set PYTHON to its path.\n"
    assert run(project, "where", PYTHON="false") == ("", refusal, 1)
