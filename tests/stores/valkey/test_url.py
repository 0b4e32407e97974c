"""`WAITING_ROOM_VALKEY_URL`, as people write it."""

import re

import pytest

from tests.support.guides import text_of
from waiting_room.errors import SetupError
from waiting_room.settings import Settings
from waiting_room.stores.valkey.url import parse

GUIDE = text_of("settings.md#valkeys-address")


@pytest.mark.parametrize(
    ("url", "kind", "addresses", "login"),
    [
        ("redis://cache", "standalone", ["cache:6379"], (None, None, 0)),
        ("VALKEY://:pw@[::1]:7000/3/", "standalone", ["::1:7000"], (None, "pw", 3)),
        ("valkey://me:p@s:s+%2F@a_b.c", "standalone", ["a_b.c:6379"], ("me", "p@s:s+/", 0)),
        ("valkey://a?password=x+y&db=2", "standalone", ["a:6379"], (None, "x+y", 2)),
        ("redis+sentinel://a, b:1/main/4", "sentinel", ["a:26379", "b:1"], (None, None, 4)),
        ("valkeys+cluster://:pw@a,b:1/0", "cluster", ["a:6379", "b:1"], (None, "pw", 0)),
    ],
)
def test_spellings(url, kind, addresses, login):
    parsed = parse(Settings(valkey_url=url, secret="s" * 32).valkey_url)
    assert (parsed.kind, [*map(str, parsed.addresses)]) == (kind, addresses)
    assert (parsed.login.username, parsed.login.password, parsed.login.db) == login
    assert bool(parsed.login.tls) == url.startswith("valkeys")


def test_several_ipv6_hosts():
    url = Settings(valkey_url="valkey+cluster://[::1]:1,[::1]:2", secret="s" * 32).valkey_url
    assert parse(url).addresses == [("::1", 1), ("::1", 2)]


def test_the_sentinels_never_get_the_servers_password():
    parsed = parse("valkey+sentinel://me:pw@a/main")
    assert (parsed.sentinel_login.username, parsed.sentinel_login.password) == (None, None)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("valkey://:hunter2/x@a", "write / as %2F"),
        ("valkey://:hunter2#x@a", "write / as %2F"),
        ("valkey://:hunter2?x@a", "write / as %2F"),
        ("valkey://:hunter2@", "needs a host"),
        ("valkey://:hunter2@a:65536", "a port from 1 to 65535"),
        ("valkey://:hunter2@a,b", "valkey+sentinel://"),
        ("valkey://:hunter2@a/main", "database's number"),
        ("valkey://a?hunter2", "unknown option"),
        ("valkey://:hunter2@a?ssl_ca_certs=ca.pem", "unknown option"),
        ("valkey+sentinel://:hunter2@a", "must name the primary"),
        ("valkey+cluster://:hunter2@a/1", "only database 0"),
        ("valkeys://:hunter2@a?ssl_ca_certs=/no/such.pem", "No such file"),
        ("valkeys://:hunter2@a?ssl_certfile=/no/such.pem", "No such file"),
        ("valkeys://:hunter2@a?ssl_cert_reqs=optional", "required or none"),
    ],
)
def test_a_mistake_is_named_without_the_password(url, cause):
    with pytest.raises(SetupError, match=re.escape(cause)) as refusal:
        parse(url)
    assert "hunter2" not in str(refusal.value)


def test_the_guides_urls_are_valid(tls):
    urls = re.findall(r"VALKEY_URL='(.+)'", GUIDE)
    parsed = [parse(url.replace("/etc/valkey/ca.pem", str(tls.certificate))) for url in urls]
    assert {each.kind for each in parsed} == {"standalone", "sentinel", "cluster"}
