"""The examples in docs/integrations, taken from the pages and run."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.integrations.proxies import proxy
from tests.integrations.room import holding, new_client
from tests.integrations.servers import (
    INTEGRATIONS,
    examples,
    install_node_package,
    php_site,
    running,
    wait_until,
)
from tests.support.programs import require
from tests.support.stores import free_port

SERVE_WSGI = "\nfrom werkzeug import run_simple\nrun_simple('127.0.0.1', {port}, app)"
DJANGO_PROJECT = """
from types import SimpleNamespace
from django.conf import settings
from django.core.wsgi import get_wsgi_application

def sign_in(view):
    def signed_in(request):
        request.user = SimpleNamespace(pk=42)
        return view(request)
    return signed_in

settings.configure(ROOT_URLCONF=__name__, MIDDLEWARE=["__main__.sign_in"], ALLOWED_HOSTS=["*"])
app = get_wsgi_application()
"""
DJANGO_WRAPPED = """
from waiting_room_middleware.wsgi import RequireSession
urlpatterns = [path("checkout", checkout.__wrapped__, dict(match=""))]
app = RequireSession(app, url=os.environ["WAITING_ROOM_URL"], queue=os.environ["QUEUE_ID"])
"""


@pytest.fixture
def ticket(room):
    return room.join(room.new_queue(), subject="42")


@pytest.fixture
def environment(room, ticket):
    return {"WAITING_ROOM_URL": room.url, "QUEUE_ID": ticket["queueId"]}


def assert_guards(url, ticket):
    with new_client() as client:
        assert client.get(url).json()["queueId"] == ticket["queueId"]
        # The examples keep the default timeout, which a busy machine can exceed.
        admitted = wait_until(
            lambda: (r := client.get(url, headers=holding(ticket))).is_success and r
        )
        assert admitted.json()["ticketId"] == ticket["id"]
        assert client.get(url).status_code == 401


@pytest.mark.parametrize(
    ("index", "ending", "path"),
    [
        (0, "\nimport uvicorn\nuvicorn.run(app, port={port})", "/checkout"),
        (1, SERVE_WSGI, "/checkout"),
        (2, DJANGO_PROJECT + SERVE_WSGI, "/matches/final/checkout"),
        (2, DJANGO_PROJECT + DJANGO_WRAPPED + SERVE_WSGI, "/checkout"),
    ],
    ids=["starlette", "flask", "django", "django-wsgi"],
)
def test_python(tmp_path, environment, ticket, index, ending, path):
    port = free_port()
    source = examples("python.md", "python")[index] + ending.format(port=port)
    with running([sys.executable, "-c", source], port, tmp_path, environment) as url:
        assert_guards(url + path, ticket)


@pytest.mark.parametrize("source", examples("node.md", "js"), ids=["express", "fastify"])
def test_node(tmp_path, environment, ticket, source):
    port = free_port()
    install_node_package(tmp_path)
    (tmp_path / "site.mjs").write_text(source)
    command = [require("node"), "site.mjs"]
    with running(command, port, tmp_path, environment | {"PORT": str(port)}) as url:
        assert_guards(f"{url}/checkout", ticket)


def test_symfony(tmp_path, environment, ticket):
    ignored = shutil.ignore_patterns("var", "vendor")
    shutil.copytree(INTEGRATIONS / "php/example", tmp_path, ignore=ignored, dirs_exist_ok=True)
    (tmp_path / "config/services.yaml").write_text(*examples("symfony.md", "yaml"))
    (tmp_path / "src/CheckoutController.php").write_text(*examples("symfony.md", "php"))
    route = r"checkout: {path: /checkout, controller: App\CheckoutController}"
    (tmp_path / "config/routes.yaml").write_text(route)
    with php_site(tmp_path, environment) as url:
        assert_guards(f"{url}/checkout", ticket)


def test_drupal(tmp_path, room, second_room, ticket, unmodified_site):
    require("curl")
    variables = {"WAITING_ROOM_URL": room.url, "API_KEY": second_room.api_key}
    created = subprocess.check_output(
        ["sh", "-c", *examples("drupal.md", "sh")], env=variables | {"PATH": os.environ["PATH"]}
    )
    queue_id = json.loads(created)["id"]
    (location,) = examples("drupal.md", "nginx")
    edits = {"location ~ ^/(assets|payment/notify)/ {": location.strip()}
    addresses = {"service_url": room.url, "site_url": unmodified_site}
    with (
        proxy("nginx", tmp_path, queue_id=queue_id, edits=edits, **addresses) as url,
        new_client(url) as shop,
    ):
        for path in ["/", "/cart", "/index.php/checkout/7", "/checkout/7/payment", "/core/a.php"]:
            assert shop.get(path).status_code == 401, path
        for path in ["/core/misc/drupal.js", "/payment/notify/bank", "/checkout/7/payment/return"]:
            assert shop.post(path).status_code == 200, path
        assert shop.get("/cart", headers=holding(ticket)).json()["code"] == "wrong_queue"
        assert shop.get("/cart", headers=holding(second_room.join(queue_id))).status_code == 200
