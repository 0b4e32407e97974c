from ipaddress import ip_address, ip_network

import pytest

from waiting_room.entry.address import UNKNOWN, client_address

PROXIES = [ip_network("10.0.0.0/8"), ip_network("fd00::/8")]


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "counted"),
    [
        ("203.0.113.7", [], "203.0.113.7"),
        ("203.0.113.7", ["198.51.100.1"], "203.0.113.7"),
        ("::ffff:203.0.113.7", [], "203.0.113.7"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["203.0.113.7"], "203.0.113.7"),
        ("::ffff:10.0.0.1", ["203.0.113.7"], "203.0.113.7"),
        ("10.0.0.1", ["198.51.100.1, 203.0.113.7"], "203.0.113.7"),
        ("10.0.0.1", ["10.9.9.9, 203.0.113.7, 10.0.0.2"], "203.0.113.7"),
        ("fd00::1", ["198.51.100.1", "203.0.113.7", "10.0.0.2"], "203.0.113.7"),
        ("10.0.0.1", ["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        ("10.0.0.1", ["203.0.113.7:4711"], "203.0.113.7"),
        ("10.0.0.1", ["[2001:db8::7]:4711"], "2001:db8::"),
        ("10.0.0.1", ["198.51.100.1, unknown"], "10.0.0.1"),
        ("10.0.0.1", ["198.51.100.1,"], "10.0.0.1"),
        ("10.0.0.1", ["\x00\xff, 203.0.113.7"], "203.0.113.7"),
    ],
)
def test_the_client_is_the_first_untrusted_hop_from_the_right(peer, forwarded_for, counted):
    assert client_address(peer, forwarded_for, PROXIES) == ip_address(counted).packed[:8]


def test_nothing_is_believed_without_configured_proxies():
    assert client_address("127.0.0.1", ["203.0.113.7"], []) == bytes([127, 0, 0, 1])


def test_an_ipv6_subscriber_is_one_client():
    home = client_address("2001:db8:0:1::1", [], [])
    assert client_address("2001:db8:0:1:ffff:ffff:ffff:ffff", [], []) == home
    assert client_address("2001:db8:0:2::1", [], []) != home


def test_a_peer_with_no_address_is_still_counted():
    assert client_address("", ["203.0.113.7"], PROXIES) == UNKNOWN
