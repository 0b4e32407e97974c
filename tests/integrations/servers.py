"""Runs sites and proxies on loopback, each until its `with` block ends."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.api import PATIENCE_SECONDS
from tests.support.programs import require
from tests.support.stores import free_port

ROOT = Path(__file__).parents[2]
INTEGRATIONS = ROOT / "integrations"
SITES = Path(__file__).parent / "sites"
NODE_PACKAGE = INTEGRATIONS / "javascript" / "middleware"
PYTHON_FRAMEWORKS = ["starlette", "wsgi", "flask", "django", "django_async"]
FRAMEWORKS = [*PYTHON_FRAMEWORKS, "express", "fastify", "symfony"]
IS_ROOT = os.geteuid() == 0

DEBIAN_PHP = Path("/usr/share/php")
SYMFONY_COMPONENTS = {
    "php-symfony-http-kernel": "Component/HttpKernel",
    "php-symfony-http-client": "Component/HttpClient",
}
SYMFONY_FRAMEWORK = SYMFONY_COMPONENTS | {
    "php-symfony-framework-bundle": "Bundle/FrameworkBundle",
    "php-symfony-yaml": "Component/Yaml",
}


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false: {condition}"
        time.sleep(0.02)
    return result


@contextmanager
def running(command, port, folder, environment=None):
    log = folder / f"{Path(command[0]).name}-{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=os.environ | (environment or {}),
            stdout=output,
            stderr=output,
        )

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        try:
            process.wait(3)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextmanager
def serving(handler, port):
    with _Server(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.shutdown()


def nginx(folder, port, http_block):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        # Workers must be able to read pytest's folder.
        f"{'user root;' if IS_ROOT else ''} daemon off; pid nginx.pid; error_log stderr warn;\n"
        "events {}\nhttp { access_log off;\n"
        + "".join(f"{kind}_temp_path {kind};\n" for kind in kinds)
        + f"{http_block}\n}}"
    )
    command = [require("nginx"), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    return running(command, port, folder)


def install_php_package(folder, debian_packages=SYMFONY_COMPONENTS):
    """Returns the environment that the autoloader needs."""
    for package, part in debian_packages.items():
        if not (DEBIAN_PHP / "Symfony" / part).is_dir():
            pytest.skip(f"Debian's {package} is not installed")
    (folder / "vendor").mkdir()
    shutil.copy(SITES / "autoload.php", folder / "vendor")
    return {
        "PACKAGE_FOLDER": str(INTEGRATIONS / "php"),
        "SYMFONY_PARTS": " ".join(debian_packages.values()),
    }


@contextmanager
def php_site(folder, environment, port=None, debian_packages=SYMFONY_FRAMEWORK):
    """Serves `folder/public/index.php` with PHP-FPM behind nginx."""
    program = require("php-fpm8.2", "php-fpm8.3", "php-fpm8.4", "php-fpm")
    extensions = subprocess.check_output([program, "-m"], text=True).split()
    for extension in {"apcu", "curl"} - set(extensions):
        pytest.skip(f"php-{extension} is not installed")
    environment = environment | install_php_package(folder, debian_packages)
    port, fpm_port = port or free_port(), free_port()
    (folder / "fpm.conf").write_text(
        f"[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = 127.0.0.1:{fpm_port}\n"
        "pm = static\npm.max_children = 6\nclear_env = no\n"
        f"php_admin_value[error_log] = {folder}/php.log\nphp_admin_flag[log_errors] = on\n"
    )
    site = f"""server {{
        listen 127.0.0.1:{port};
        location / {{
            fastcgi_buffer_size 32k;
            fastcgi_buffers 4 32k;
            fastcgi_pass 127.0.0.1:{fpm_port};
            fastcgi_param SCRIPT_FILENAME {folder}/public/index.php;
            fastcgi_param SCRIPT_NAME /index.php;
            fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param REQUEST_URI $request_uri;
            fastcgi_param QUERY_STRING $query_string;
            fastcgi_param CONTENT_TYPE $content_type;
            fastcgi_param CONTENT_LENGTH $content_length;
            fastcgi_param REMOTE_ADDR $remote_addr;
            fastcgi_param HTTP_HOST $http_host;
        }}
    }}"""
    command = [program, "--nodaemonize", "--allow-to-run-as-root", "-y", folder / "fpm.conf"]
    with (
        running(command, fpm_port, folder, environment),
        nginx(folder, port, site) as url,
    ):
        yield url


def install_node_package(folder):
    """Links the package and the frameworks, as `npm install PATH` does."""
    installed = NODE_PACKAGE / "node_modules"
    for name in {"express", "fastify", "@types"} - {each.name for each in installed.glob("*")}:
        where = NODE_PACKAGE.relative_to(ROOT)
        pytest.skip(f"{name} is not installed: run `npm install --no-package-lock` in {where}")
    (folder / "node_modules").mkdir()
    (folder / "node_modules" / "waiting-room-middleware").symlink_to(NODE_PACKAGE)
    for name in ("express", "fastify", "@types"):
        (folder / "node_modules" / name).symlink_to(installed / name)


def conformance_site(framework, folder, environment):
    shutil.copy(SITES / "profiles.json", folder)
    port = free_port()
    if framework == "symfony":
        (folder / "public").mkdir()
        shutil.copy(SITES / "symfony_site.php", folder / "public" / "index.php")
        return php_site(folder, environment, debian_packages=SYMFONY_COMPONENTS)
    if framework in ("express", "fastify"):
        install_node_package(folder)
        command = [require("node"), shutil.copy(SITES / "node_site.mjs", folder)]
    else:
        command = [sys.executable, SITES / "python_site.py"]
        environment = environment | {"PYTHONPATH": str(INTEGRATIONS / "python")}
    return running([*command, framework, port], port, folder, environment)
