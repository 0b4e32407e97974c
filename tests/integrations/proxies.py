"""Runs the configurations of integrations/proxies, with only their example values replaced."""

import json
import shutil
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from tests.integrations.room import new_client
from tests.integrations.servers import INTEGRATIONS, ROOT, nginx, running, wait_until
from tests.support.programs import require
from tests.support.stores import free_port

PROXIES = ["nginx", "caddy", "traefik"]
RELEASED = [f"released-{name}" for name in PROXIES]
"""The recipes of 0.1.0, as users copied them."""
LOAD_BALANCER = "127.0.0.2"
KEY_PLACEHOLDER = "wr_site_yours"
FAIL_OPEN = {
    "nginx": {"fail_open false": "fail_open true"},
    "caddy": {"fail_open false": "fail_open true"},
    "traefik": {"?redirect=true": "?redirect=true&failOpen=true"},
}
CACHEABLE = {
    "cache-control": "public, s-maxage=600",
    "expires": "Fri, 01 Jan 2100 00:00:00 GMT",
    "cdn-cache-control": "max-age=600",
    "surrogate-control": "max-age=600",
}
SITE_COOKIES = ["basket=7; Path=/", "login=ana; Path=/; HttpOnly; SameSite=Strict"]

# What a site might have set for itself: cache everything, by address alone.
GREEDY_NGINX_CACHE = """
proxy_cache_path cache keys_zone=everything:1m;
proxy_cache everything;
proxy_ignore_headers Cache-Control Set-Cookie Vary;
proxy_cache_valid any 10m;
proxy_no_cache $upstream_http_x_site;
"""


class UnmodifiedSite(BaseHTTPRequestHandler):
    """Knows nothing of the waiting room, and shows what it was sent."""

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        body = json.dumps({"target": self.path, "headers": self.headers.items(), "body": sent})
        is_page = "text/html" in self.headers.get("accept", "")
        if is_page:
            body = f"<!doctype html><title>Shop</title><h1>Shop</h1><pre>{escape(body)}</pre>"
        self.send_response({"/login": 401, "/gone": 404, "/broken": 500}.get(self.path, 200))
        if "x-be-cacheable" in self.headers:
            for name, value in CACHEABLE.items():
                self.send_header(name, value)
        if "x-sign-in" in self.headers:
            for cookie in SITE_COOKIES:
                self.send_header("set-cookie", cookie)
        self.send_header("content-type", "text/html" if is_page else "application/json")
        self.send_header("content-length", str(len(body)))
        if self.path != "/cached":
            self.send_header("x-site", "shop")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body.encode())

    do_HEAD = do_POST = do_DELETE = do_OPTIONS = do_GET

    def log_message(self, *_):
        pass


def make_ours(file, values):
    lines = file.read_text().splitlines()
    for example, ours in values.items():
        found = [i for i, line in enumerate(lines) if example in line and "# yours" in line]
        assert found, f"no line that is marked as yours has {example}"
        for index in found:
            lines[index] = lines[index].replace(example, ours)
    file.write_text("\n".join(lines))


@contextmanager
def proxy(
    name,
    folder,
    *,
    service_url,
    site_url,
    queue_id,
    site_key=None,
    edits=None,
    changes=None,
    is_patient=True,
    port=None,
):
    """`edits` replace values on the lines marked "yours", and `changes` text anywhere.

    A patient proxy waits longer than the example's second, which a busy machine can exceed.
    """
    recipes = ROOT / "tests/released/recipes" if name in RELEASED else INTEGRATIONS / "proxies"
    name = name.removeprefix("released-")
    shutil.copytree(recipes / name, folder, dirs_exist_ok=True)
    changes = (changes or {}) | ({"timeout 1s": "timeout 30s"} if is_patient else {})
    for file in filter(Path.is_file, folder.rglob("*")):
        for old, new in changes.items():
            file.write_text(file.read_text().replace(old, new))
    port = port or free_port()
    values = {
        "127.0.0.1:8080": service_url.removeprefix("http://"),
        "127.0.0.1:8000": site_url.removeprefix("http://"),
        "q0123456789abcdef": queue_id,
        **(edits or {}),
    }
    if site_key:
        values[KEY_PLACEHOLDER] = site_key
    start = {"nginx": _nginx, "caddy": _caddy, "traefik": _traefik}[name]
    with start(folder, port, values) as url, new_client(url) as client:
        # Traefik listens before it has read its routes.
        wait_until(lambda: client.get("/assets/").text != "404 page not found\n")
        yield url


def _nginx(folder, port, values):
    make_ours(folder / "site.conf", {"listen 80": f"listen 127.0.0.1:{port}"} | values)
    return nginx(folder, port, f"{GREEDY_NGINX_CACHE} include site.conf;")


def _caddy(folder, port, values):
    make_ours(folder / "Caddyfile", {":80 {": f":{port} {{"} | values)
    return caddy_run(folder, port)


def caddy_run(folder, port):
    """Runs the folder's Caddyfile, on loopback alone."""
    options = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n"
    (folder / "Caddyfile").write_text(options + (folder / "Caddyfile").read_text())
    home = {"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder)}
    return running([require("caddy"), "run"], port, folder, home)


def _traefik(folder, port, values):
    make_ours(folder / "waiting-room.yml", values)
    command = [
        require("traefik"),
        f"--entrypoints.web.address=127.0.0.1:{port}",
        "--entrypoints.web.transport.lifecycle.gracetimeout=10ms",
        # Tests that play a load balancer connect from here.
        f"--entrypoints.web.forwardedheaders.trustedips={LOAD_BALANCER}",
        "--providers.file.filename=waiting-room.yml",
        "--providers.providersthrottleduration=10ms",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
    ]
    return running(command, port, folder)
