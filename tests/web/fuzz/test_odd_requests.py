"""Odd paths, headers and methods on every route of a real instance: no 500, and no broken reply."""

import http.client
import re
import socket
from itertools import product

import pytest

from tests.support.api import Api
from tests.support.stores import free_port
from waiting_room.api import route_table

ODD_SEGMENTS = [
    *(b"%00", b"a%00b", b"%", b"%zz", b"%ff", b"%c0%af", b"%ed%a0%80", b"\xff", "é".encode()),
    *(b"%0a", b"a%0d%0aX:%20y", b"%e2%80%a8", b"%f0%9f%98%80", b"%2f", b"%5c", b"%25", b"%20"),
    *(b"", b".", b"..", b"%2e%2e", b"../../..", b"a" * 300, b"a" * 9000, b"9" * 5000, b"-1"),
    *(b"?%ff=%00", b"?a=\xff", b"#", b"{x}", b";a", b"[", b"%c2%b2"),
]
ODD_VALUES = [
    *(b"", b"\xff\xfe", b"a" * 9000, b"9" * 5000, b",;=,", b'"', b"*", b"null", b"a\tb", b"\xb2"),
    *(b"[::1", b"http://[", b"de;q=1e999", b"de;q=.", b"::ffff:1.2.3.4%x, 1.2.3.4:99999"),
    *(b"bytes=0-0", b"bytes=5-1", b"bytes=0-1,5-9", b"bytes=-0", b"bytes=99999999-", b"bytes=-"),
    *(b"Thu, 01 Jan 99999 00:00:00 GMT", b"Bearer \xff", b"Bearer wr_\xff", b"Bearer a.b.c"),
    *(b"waiting_room_console=\xff", b'waiting_room_console="\\000"', b"/\xff?wr_code=\xff"),
]
HEADERS = [
    *("Accept", "Accept-Encoding", "Accept-Language", "Authorization", "Content-Type", "Cookie"),
    *("Expect", "Host", "Idempotency-Key", "If-Modified-Since", "If-None-Match", "If-Range"),
    *("Origin", "Range", "Upgrade", "X-Session-Token", "X-Forwarded-For", "X-Forwarded-Host"),
    *("X-Forwarded-Method", "X-Forwarded-Proto", "X-Forwarded-Uri", "Sec-WebSocket-Key"),
    *("Sec-WebSocket-Extensions", "Sec-WebSocket-Protocol"),
]
PAGES = [
    *("/wait/{queueId}", "/wait/{queueId}/", "/wait/{queueId}/logo", "/wait/{queueId}/status"),
    *("/admin", "/admin/", "/admin/session", "/admin/static/{file}", "/admin/static/{file}/{v}"),
]
SOCKET = {
    "Connection": b"Upgrade",
    "Upgrade": b"websocket",
    "Sec-WebSocket-Version": b"13",
    "Sec-WebSocket-Key": b"dGhlIHNhbXBsZSBub25jZQ==",
}
PARAMETER = re.compile(rb"\{(\w+)(?::\w+)?\}")
ROUTES = [(route.method.replace("*", "GET"), route.path) for route in route_table()]
ROUTES += [("GET", path) for path in PAGES]
FROM_BROWSERS = {(route.method, route.path) for route in route_table() if route.cors}
DEVICE = b'{"platform": "fcm", "token": "a"}'


@pytest.fixture(scope="module")
def instance(deployment):
    with deployment.instance(metrics_port=free_port(), trusted_proxies="127.0.0.1") as running:
        yield running
    assert "Traceback" not in running.log, running.log


class Replies:
    """The replies on one connection, each read to the end that its head declares."""

    def __init__(self, connection):
        self._file = connection.makefile("rb")

    def makefile(self, _):
        return self

    def close(self):
        pass

    def __getattr__(self, name):
        return getattr(self._file, name)

    def next(self, method):
        reply = http.client.HTTPResponse(self, method=method)
        reply.begin()
        reply.body = reply.read()
        return reply


class Client:
    def __init__(self, port, key, ticket_token, names):
        self.ticket_token = ticket_token
        self.port, self._key, self._names = port, key, names

    def path(self, template, **others):
        names = self._names | others
        return PARAMETER.sub(lambda name: names.get(name[1].decode(), b"x"), template.encode())

    def request(self, method, target, headers=None, version=b"1.1"):
        fields = {"Host": b"a", "Authorization": b"Bearer " + self._key} | (headers or {})
        lines = [b"%b %b HTTP/%b" % (method.encode(), target, version)]
        lines += [b"%b: %b" % (name.encode(), value) for name, value in fields.items()]
        return b"\r\n".join([*lines, b"", b""])

    def pipeline(self, *requests):
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(b"".join(requests))
            replies = Replies(connection)
            return [replies.next(request.split()[0].decode()) for request in requests]

    def ask(self, *parts, **options):
        return self.pipeline(self.request(*parts, **options))[0]

    def faults(self, requests):
        found = []
        for request in requests:
            try:
                if self.pipeline(request)[0].status == 500:
                    found.append((request[:60], request[-60:], 500))
            except (http.client.HTTPException, OSError) as error:
                found.append((request[:60], request[-60:], error))
        return found


@pytest.fixture
async def client(instance, tenant):
    async with Api(instance.url, tenant) as api:
        queue_id = await api.create_queue(join_policy="anonymous", joins_per_address_per_minute=9)
        ticket = await api.join(queue_id)
    names = {"queueId": queue_id, "ticketId": ticket["id"], "name": "page.js"}
    names = {name: value.encode() for name, value in names.items()} | {"file": b"vendor/htm.js"}
    return Client(instance.port, tenant.api_key.encode(), ticket["ticketToken"].encode(), names)


def test_odd_paths(client):
    visitor = {"Origin": b"https://a", "Authorization": b"Bearer " + client.ticket_token}

    def requests():
        for method, template in [*ROUTES, ("SOCKET", "/tickets/{ticketId}/ws")]:
            ways = [("GET", SOCKET | visitor)] if method == "SOCKET" else [(method, None)]
            if (method, template) in FROM_BROWSERS:
                ways += [(method, visitor), ("OPTIONS", visitor)]
            for name, odd, (verb, headers) in product(
                PARAMETER.findall(template.encode()), ODD_SEGMENTS, ways
            ):
                target = client.path(template, **{name.decode(): odd})
                if "/devices/" in template and verb == "PUT":
                    headers = (headers or {}) | {"Content-Length": b"%d" % len(DEVICE)}
                    yield client.request(verb, target, headers) + DEVICE
                else:
                    yield client.request(verb, target, headers)

    assert client.faults(requests()) == []


def test_odd_targets(client, instance):
    targets = [b"*", b"http://a", b"http://a:99999/", b"http://[/", b"//", b"a:1", b"/?", b"?"]
    targets += [b"/" + odd for odd in ODD_SEGMENTS]
    for client.port in instance.port, instance.settings["metrics_port"]:
        requests = [
            client.request(method, target, headers)
            for method in ("GET", "HEAD", "OPTIONS", "POST", "CONNECT")
            for target in targets
            for headers in (None, SOCKET)
        ]
        assert client.faults(requests) == []


@pytest.mark.parametrize(
    ("method", "template"),
    [
        ("GET", "/access?queueId={queueId}"),
        ("POST", "/queues/{queueId}/tickets"),
        ("GET", "/gate/{queueId}?redirect=true"),
        ("GET", "/wait/{queueId}"),
        ("GET", "/admin/static/{file}"),
        ("GET", "/tickets/{ticketId}/ws"),
    ],
)
def test_odd_headers(client, method, template):
    usual = {"Accept": b"text/html", "X-Forwarded-Host": b"a"}
    usual |= SOCKET if template.endswith("/ws") else {}
    requests = (
        client.request(method, client.path(template), usual | {name: value})
        for name in HEADERS
        for value in ODD_VALUES
    )
    assert client.faults(requests) == []


def test_a_length_may_have_any_number_of_zeros(client):
    for version in b"1.1", b"1.0":
        reply = client.ask("GET", b"/healthz", {"Content-Length": b"0" * 5000}, version=version)
        assert reply.status == 200


def test_head_absolute_form_and_http_1_0_answer_as_get_does(client):
    poll = client.request("GET", client.path("/tickets/{ticketId}"))
    for path in (client.path(template) for method, template in ROUTES if method == "GET"):
        head, get = (client.request(method, path) for method in ("HEAD", "GET"))
        absolute = client.request("GET", b"http://a" + path)
        old = client.request("GET", path, {"Connection": b"keep-alive"}, version=b"1.0")
        first, *replies = client.pipeline(poll, head, get, absolute, old)
        assert first.status == 200
        assert len({(each.status, each.getheader("content-type")) for each in replies}) == 1, path
        assert replies[-1].getheader("transfer-encoding") is None, path


def test_a_line_break_is_part_of_the_path(client):
    for path in b"/healthz%0A", b"/admin%0A", b"/queues%0A", b"/admin/static/vendor/htm.js%0A":
        assert client.ask("GET", path).status == 404, path
    assert client.ask("GET", client.path("/gate/{queueId}/a%0Ab")).status == 401


def test_a_405_names_the_methods_that_work(client):
    reply = client.ask("POST", client.path("/wait/{queueId}"))
    assert (reply.status, set(reply.getheader("allow", "").split(", "))) == (405, {"GET", "HEAD"})


def test_the_gate_reads_what_a_chain_of_proxies_forwards(client):
    headers = {
        "Accept": b"text/html",
        "X-Forwarded-Host": b"shop.example, inner:8000",
        "X-Forwarded-Proto": b"HTTPS, http",
    }
    reply = client.ask("GET", client.path("/gate/{queueId}?redirect=true"), headers)
    assert reply.getheader("location").endswith("?returnTo=https%3A%2F%2Fshop.example%2F")


def test_a_client_may_shut_down_its_sending_side(client, instance):
    metrics_port = instance.settings["metrics_port"]
    for port, path in (instance.port, b"/queues"), (metrics_port, b"/metrics"):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            connection.sendall(client.request("GET", path))
            connection.shutdown(socket.SHUT_WR)
            replies = Replies(connection)
            assert (replies.next("GET").status, replies.read()) == (200, b"")


def test_a_large_body_is_refused_before_the_connection_closes(client):
    headers = {"Connection": b"close", "Content-Length": b"8000000"}
    (reply,) = client.pipeline(client.request("POST", b"/queues", headers) + bytes(8_000_000))
    assert reply.status == 413
