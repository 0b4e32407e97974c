"""Names are resolved from a table, and connections go only to this file's own server."""

import asyncio
import datetime
import socket
import ssl
import threading
from contextlib import aclosing, asynccontextmanager, suppress
from ipaddress import ip_address

import pytest
import uvloop
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from waiting_room.errors import InvalidRequest, SetupError
from waiting_room.outbound import (
    Outbound,
    OutboundError,
    TargetRefused,
    is_public,
    system_resolver,
    tls_context,
)

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nSet-Cookie: a=b\r\n\r\nhi"


def resolver(**addresses_by_label):
    async def resolve(host):
        if (label := host.removesuffix(".test")) not in addresses_by_label:
            raise socket.gaierror("unknown")
        return [ip_address(text) for text in addresses_by_label[label].split()]

    return resolve


NAMES = resolver(shop="93.184.216.34", inside="10.1.2.3", local="127.0.0.1")


class Receiver:
    def __init__(self, reply):
        self.reply = reply
        self.requests = []
        self.writers = []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode().lower())
                writer.write(self.reply)


@asynccontextmanager
async def receiving(reply=OK, tls=None):
    receiver = Receiver(reply)
    async with await asyncio.start_server(receiver.serve, "127.0.0.1", 0, ssl=tls) as server:
        receiver.port = server.sockets[0].getsockname()[1]
        receiver.url = f"http://127.0.0.1:{receiver.port}/hook?key=secret"
        yield receiver
        for writer in receiver.writers:
            writer.close()


@pytest.fixture
async def outbound():
    async with aclosing(Outbound(["127.0.0.1"], NAMES)) as outbound:
        yield outbound


def test_only_ordinary_internet_addresses_are_public():
    private = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1
        192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
        fd00::1 fe80::1 fec0::1 ff0e::1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""
    assert [text for text in private.split() if is_public(ip_address(text))] == []
    public = ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]
    assert all(is_public(ip_address(text)) for text in public)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://shop.test/", "https://"),
        ("http://unknown.test/", "https://"),
        ("shop.test/hook", "https://"),
        ("ftp://shop.test/", "https://"),
        ("https:///hook", "https://"),
        ("https://127.0.0.1/", "not a public address"),
        ("https://[::1]/", "not a public address"),
        ("https://inside.test/", "not a public address"),
        ("https://user:password@shop.test/", "user name or password"),
        ("https://shop.test:99999/", "port"),
        ("https://sh op.test/", "host"),
        ("https://shop..test/", "not a valid URL"),
        ("https://xn--/", "not a valid URL"),
        ("https://shop.test/\r\nHost: other", "not a valid URL"),
        ("https://shop.test/\ud800", "not a valid URL"),
        ("https://shop.test/" + "a" * 2048, "2048"),
    ],
    ids=lambda value: ascii(value[:30]),
)
@pytest.mark.parametrize("allowed", [[], ["192.168.0.0/16", "other.test"]])
async def test_saving_names_the_field_and_the_cause(url, cause, allowed):
    with pytest.raises(InvalidRequest, match=f"^jwksUrl: .*{cause}"):
        await Outbound(allowed, NAMES).check(url, "jwksUrl")


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://shop.test:8443/hook?a=b", []),
        ("https://not-yet.test/", []),
        ("http://INSIDE.test/", ["Inside.test"]),
        ("http://inside.test/", ["10.0.0.0/8"]),
        ("http://[::1]:8000/", ["::1"]),
    ],
)
async def test_public_https_and_listed_targets_can_be_saved(url, allowed):
    assert await Outbound(allowed, NAMES).check(url, "url") is None


@pytest.mark.parametrize("target", ["http://keycloak", "keycloak:8080", "*.corp", "10.0.0.0/33"])
def test_a_malformed_exemption_stops_the_service(target):
    with pytest.raises(SetupError, match="ALLOW_PRIVATE_TARGETS"):
        Outbound([target])


async def test_a_name_that_turns_private_after_saving_is_not_connected_to():
    resolvers = iter([resolver(), resolver(shop="127.0.0.1")])
    outbound = Outbound([], lambda host: next(resolvers)(host))
    async with receiving() as receiver:
        url = f"https://shop.test:{receiver.port}/"
        await outbound.check(url, "url")
        with pytest.raises(TargetRefused):
            await outbound.request("GET", url)
        assert receiver.writers == []


async def test_requests_share_a_connection_but_no_cookie_and_use_no_proxy(outbound, monkeypatch):
    async with receiving() as receiver, receiving() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("NO_PROXY", "")
        await outbound.request("GET", receiver.url)
        reply = await outbound.request("POST", receiver.url, headers={"X-Id": "1"}, content=b"{}")
    assert (reply.status, reply.body, reply.truncated) == (200, b"hi", False)
    assert (len(receiver.writers), proxy.writers) == (1, [])
    assert receiver.requests[1].startswith("post /hook?key=secret ")
    assert "x-id: 1" in receiver.requests[1]
    assert "cookie" not in receiver.requests[1]


async def test_a_redirect_is_not_followed(outbound):
    redirect = b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n"
    async with receiving(redirect) as receiver:
        assert (await outbound.request("GET", receiver.url)).status == 307
    assert len(receiver.requests) == 1


async def test_a_body_is_read_only_up_to_the_limit(outbound):
    async with receiving(b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 5000) as receiver:
        reply = await outbound.request("GET", receiver.url, max_bytes=100)
    assert (reply.body, reply.truncated) == (b"x" * 100, True)


@pytest.mark.parametrize(
    ("reply", "deadline_seconds", "cause"),
    [(b"", 0.05, "within"), (OK[:-1], 0.05, "within"), (b"SSH-2.0\r\n\r\n", 30, "valid HTTP")],
)
async def test_a_failure_names_its_cause_but_not_the_url(outbound, reply, deadline_seconds, cause):
    async with receiving(reply) as receiver:
        with pytest.raises(OutboundError, match=cause) as raised:
            await outbound.request("GET", receiver.url, deadline_seconds=deadline_seconds)
    assert "secret" not in str(raised.value)


async def test_an_unknown_name_may_be_tried_again(outbound):
    with pytest.raises(OutboundError, match="cannot find the address") as raised:
        await outbound.request("GET", "https://unknown.test/")
    assert not isinstance(raised.value, TargetRefused)


def write_certificate(path, host):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + certificate.public_bytes(pem))


async def test_the_certificate_must_match_the_name(outbound, tmp_path, monkeypatch):
    write_certificate(tmp_path / "host.pem", "local.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "host.pem"))
    monkeypatch.setattr("waiting_room.outbound.tls_context", tls_context.__wrapped__)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "host.pem")
    async with receiving(tls=tls) as receiver:
        assert (await outbound.request("GET", f"https://local.test:{receiver.port}/")).status == 200
        with pytest.raises(OutboundError, match="certificate"):
            await outbound.request("GET", f"https://127.0.0.1:{receiver.port}/")
    assert f"host: local.test:{receiver.port}" in receiver.requests[0]


def test_slow_names_are_looked_up_side_by_side(monkeypatch):
    all_are_asking = threading.Barrier(4, timeout=10)

    def getaddrinfo(*_, **__):
        all_are_asking.wait()
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("192.0.2.1", 0))]

    async def look_up():
        return await asyncio.gather(*(system_resolver("localhost") for _ in range(4)))

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert uvloop.run(look_up()) == [[ip_address("192.0.2.1")]] * 4
