"""The project's own files."""

import shutil
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()


def copy_as_the_dockerfile_does(folder):
    ignored = shutil.ignore_patterns("__pycache__", "node_modules")
    let_through = (CHECKOUT / ".dockerignore").read_text().splitlines()
    for line in DOCKERFILE.splitlines():
        if line.startswith("COPY ") and "--from" not in line:
            *names, target = line.split()[1:]
            for name in names:
                assert f"!{name}" in let_through
                if (CHECKOUT / name).is_dir():
                    shutil.copytree(CHECKOUT / name, folder / target, ignore=ignored)
                else:
                    shutil.copy(CHECKOUT / name, folder / target)
    return folder
