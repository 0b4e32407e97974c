"""What only the Python package has: paths, WebSockets and its options."""

import asyncio
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from werkzeug import Response
from werkzeug.test import Client, create_environ

from tests.integrations.room import PAGE
from tests.integrations.servers import wait_until
from tests.stores.valkey.certificates import Certificates
from tests.support.stores import free_port
from waiting_room_middleware import asgi, wsgi

UNUSED = {"url": f"http://127.0.0.1:{free_port()}", "queue": "q0123456789abcdef"}


async def admitted(scope, receive, send):
    await send({"type": "admitted"})


async def first_message(app, **scope):
    sent = asyncio.Queue()
    defaults = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": []}
    await app(defaults | scope, None, sent.put)
    return sent.get_nowait()


@pytest.mark.parametrize(
    ("root", "path", "is_guarded"),
    [
        ("", "/checkout", True),
        ("", "/checkout/pay", True),
        ("", "//checkout", True),
        ("", "/checkout\n", True),
        ("", "/help/../checkout", True),
        ("", "/./checkout/pay", True),
        ("", "/checkout/../help", True),
        ("", "/.well-known/checkout", False),
        ("", "/košarica/", True),
        ("/shop", "/checkout", True),
        ("/checkout", "/pay", True),
        ("", "/checkout-help", False),
        ("", "/help/checkout", False),
        ("", "/", False),
    ],
)
async def test_paths_cover_whole_segments(root, path, is_guarded):
    options = UNUSED | {"paths": ["/checkout/", "košarica"]}
    message = await first_message(
        asgi.RequireSession(admitted, **options), root_path=root, path=root + path
    )
    environ = create_environ() | {"SCRIPT_NAME": root, "PATH_INFO": path.encode().decode("latin-1")}
    statuses = []
    wsgi.RequireSession(Response(), **options)(environ, lambda status, _: statuses.append(status))
    assert (message.get("status") == 503, statuses[0].startswith("503")) == (is_guarded,) * 2


def test_a_refusal_of_head_has_no_body():
    """Not every WSGI server drops it, and the client would read it as its next reply."""
    app = wsgi.RequireSession(Response(), **UNUSED)
    assert b"".join(app(create_environ(method="HEAD"), lambda *_: None)) == b""


def test_a_checkouts_queue_works_behind_the_whole_sites(room):
    outer, inner = (room.join(room.new_queue(allowedOrigins=["http://localhost"])) for _ in "ab")
    app = Response("Seats")
    for ticket, paths in [(inner, "/checkout"), (outer, "/")]:
        options = {"url": room.url, "queue": ticket["queueId"], "timeout_seconds": 30}
        app = wsgi.RequireSession(app, paths=paths, **options)
    browser = Client(app)
    for ticket in (outer, inner):
        address = "http://localhost/checkout"
        assert f"/wait/{ticket['queueId']}?" in browser.get(address, headers=PAGE).location
        address = room.way_back(ticket, address)
        for _step in ("code", "cookie check"):
            address = browser.get(address, headers=PAGE).location
        assert address == "http://localhost/checkout"
    assert browser.get(address, headers=PAGE).text == "Seats"


async def test_a_websocket_needs_a_session_too(room):
    ticket = room.join(room.new_queue())
    app = asgi.RequireSession(admitted, url=room.url, queue=ticket["queueId"], timeout_seconds=30)
    cookie = f"wr_session_{ticket['queueId']}={ticket['sessionToken']}".encode()
    split_cookies = [(b"cookie", cookie), (b"cookie", b"a=b")]
    assert (await first_message(app, type="websocket"))["type"] == "websocket.close"
    assert (await first_message(app, type="websocket", headers=split_cookies))["type"] == "admitted"
    assert (await first_message(app, type="lifespan"))["type"] == "admitted"


async def test_a_visitor_who_leaves_does_not_cancel_a_shared_call(room, relay):
    ticket = room.join(room.new_queue())
    app = asgi.RequireSession(admitted, url=relay.url, queue=ticket["queueId"], timeout_seconds=30)
    headers = [(b"x-session-token", ticket["sessionToken"].encode())]
    with relay.hanging():
        leaves, stays = (asyncio.create_task(first_message(app, headers=headers)) for _ in range(2))
        await asyncio.to_thread(wait_until, lambda: relay.status_calls)
        leaves.cancel()
        await asyncio.wait([leaves])
    assert (await stays)["type"] == "admitted"
    assert (len(relay.status_calls), len(relay.calls)) == (1, 1)


def test_a_proxy_in_the_environment_sees_no_token(room, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    ticket = room.join(room.new_queue())
    app = wsgi.RequireSession(Response(), url=room.url, queue=ticket["queueId"], timeout_seconds=30)
    reply = Client(app).get(headers={"x-session-token": ticket["sessionToken"]})
    assert (reply.status_code, relay.calls) == (200, [])


def test_a_private_authority_is_trusted_through_ssl_cert_file(tmp_path, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 401 No\r\nX-Waiting-Room-Reason: wrong_queue\r\n\r\n")

    def status():
        url = f"https://127.0.0.1:{server.server_port}"
        app = wsgi.RequireSession(Response(), **UNUSED | {"url": url, "timeout_seconds": 30})
        return Client(app).get(headers={"x-session-token": "a.b.c"}).status_code

    files, tls = Certificates(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(files.certificate, files.key)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert status() == 503
        monkeypatch.setenv("SSL_CERT_FILE", str(files.certificate))
        assert status() == 401
        server.shutdown()


def test_a_failure_is_logged_without_the_token(relay, caplog):
    caplog.set_level("DEBUG")
    app = wsgi.RequireSession(Response(), **UNUSED | {"url": relay.url, "timeout_seconds": 30})
    for status in (500, 404):
        relay.answer(status, b"")
        assert Client(app).get(headers={"x-session-token": "secret.token"}).status_code == 503
    assert "is unavailable" in caplog.text and "status 404" in caplog.text
    assert "secret.token" not in caplog.text


def test_neither_the_site_key_nor_a_cookie_is_logged(room, site_key, caplog):
    queue = room.new_queue(alwaysOn=True)
    options = {"url": room.url, "queue": queue, "site_key": site_key, "timeout_seconds": 30}
    browser = Client(wsgi.RequireSession(Response(), **options))
    caplog.set_level("DEBUG")
    browser.get()
    assert f"/gate/{queue}" in caplog.text
    assert site_key not in caplog.text
    assert browser.get_cookie(f"wr_session_{queue}").value not in caplog.text


async def test_a_websocket_enters_an_always_on_queue(room, site_key):
    async def accepting(scope, receive, send):
        await send({"type": "websocket.accept"})

    queue = room.new_queue(alwaysOn=True)
    options = {"url": room.url, "queue": queue, "site_key": site_key, "timeout_seconds": 30}
    message = await first_message(asgi.RequireSession(accepting, **options), type="websocket")
    assert dict(message["headers"])[b"set-cookie"].startswith(f"wr_session_{queue}=hold.".encode())


def test_a_path_in_the_site_url_is_part_of_an_open_path(room):
    queue = room.new_queue(openPaths=["/shop/news", "/cart"])
    options = {"queue": queue, "site_url": "https://a.example/shop", "timeout_seconds": 30}
    browser = Client(wsgi.RequireSession(Response(), url=room.url, **options))
    assert [browser.get(path).status_code for path in ("/news", "/cart")] == [200, 401]


@pytest.mark.parametrize(
    "mistake",
    [
        {"url": "room.example"},
        {"url": None},
        {"url": "https://ana:secret@room.example"},
        {"url": "http://room.example:80a"},
        {"public_url": "https://room.example/admin#/queues"},
        {"site_url": "https://shop.example/?lang=hr"},
        {"queue": ""},
        {"queue": None},
        {"public_url": "room.example"},
        {"refusal_status": 200},
        {"fail_open": "false"},
        {"timeout_seconds": 0},
        {"paths": []},
        {"paths": "/checkout/*"},
        {"paths": ["/matches/{match}/checkout"]},
        {"paths": "/matches/<match>"},
        {"paths": "https://shop.example/checkout"},
        {"subject": "ana"},
        {"site_key": "wr_sk_secret"},
        {"client_address": "203.0.113.7"},
    ],
    ids=str,
)
def test_a_mistake_in_the_options_is_named_at_start(mistake):
    with pytest.raises(ValueError, match=f"^{next(iter(mistake))}"):
        asgi.RequireSession(admitted, **UNUSED | mistake)
