"""Runs sites on the web's Request and Response: in workerd, and in Next.js."""

import json
import os
import shutil
import subprocess

from tests.integrations.servers import NODE_PACKAGE, SITES, running
from tests.support.browser import node_module
from tests.support.guides import code_blocks
from tests.support.programs import require
from tests.support.stores import free_port

OFFLINE = {"NEXT_TELEMETRY_DISABLED": "1", "NEXT_IGNORE_INCORRECT_LOCKFILE": "1"}
WORKERD_CONFIG = """
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "site", worker = (
      modules = [{modules}], bindings = [{bindings}], compatibilityDate = "2025-06-01",
      globalOutbound = "outbound")),
    (name = "outbound", network = (allow = ["local"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:{port}", http = (), service = "site")],
);
"""


def workerd(folder, files, environment):
    """The first of `files` is the Worker. It has nothing of Node, and reaches only loopback."""
    (program,) = node_module("@cloudflare").glob("workerd-*/bin/workerd")
    shutil.copytree(NODE_PACKAGE / "src", folder / "package")
    modules = {file.name: os.path.relpath(file, folder) for file in files}
    modules |= {
        f"waiting-room-middleware/{file.name}".replace("/web.js", "/web"): f"package/{file.name}"
        for file in (folder / "package").glob("*.js")
    }
    port = free_port()
    (folder / "site.capnp").write_text(
        WORKERD_CONFIG.format(
            modules=", ".join(
                f'(name = "{name}", {"json" if ".json" in name else "esModule"} = embed "{path}")'
                for name, path in modules.items()
            ),
            bindings=", ".join(
                f'(name = "{name}", text = {json.dumps(value)})'
                for name, value in environment.items()
            ),
            port=port,
        )
    )
    return running([program, "serve", "site.capnp"], port, folder)


def worker_site(folder, environment):
    files = [SITES / name for name in ("worker.js", "shop.js", "profiles.json")]
    return workerd(folder, files, environment)


def next_site(folder, environment):
    """Built once for all the tests of a process, since it reads its environment at the start."""
    command = [require("node"), node_module("next/dist/bin/next")]
    project = folder.parent / "next-site"
    if not (project / ".next/BUILD_ID").exists():
        shutil.copytree(SITES / "next", project)
        shutil.copy(SITES / "shop.js", project)
        (project / "guide.js").write_text(*code_blocks("middleware.md#nextjs", "js"))
        (project / "package.json").write_text('{"type": "module"}')
        installed = project / "node_modules"
        without = shutil.ignore_patterns("node_modules")
        shutil.copytree(NODE_PACKAGE, installed / "waiting-room-middleware", ignore=without)
        for name in ("next", "react", "react-dom"):
            (installed / name).symlink_to(node_module(name))
        built = subprocess.run(
            [*command, "build"], cwd=project, env=os.environ | OFFLINE, capture_output=True
        )
        assert built.returncode == 0, (built.stdout + built.stderr).decode()
    port = free_port()
    command += ["start", project, "--hostname", "127.0.0.1", "--port", port]
    return running(command, port, folder, environment | OFFLINE)


WEB_SITES = {"workerd": worker_site, "next": next_site}
