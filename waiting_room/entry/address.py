"""The address that a join is counted under."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address
from socket import AF_INET, AF_INET6, inet_pton

# Clients with no readable address share one allowance, rather than having none.
UNKNOWN = b"?"
IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


def client_address(
    peer: str, forwarded_for: Sequence[str], trusted: Sequence[IPv4Network | IPv6Network]
) -> bytes:
    """Four bytes for IPv4, and eight for IPv6, where one subscriber holds a whole /64.

    `forwarded_for` holds the values of the X-Forwarded-For headers, in order. Each proxy appends
    its own peer, so everything left of the first hop that is not trusted is the client's own word.
    """
    client = _parse(peer)
    if client is None:
        return UNKNOWN
    for hop in reversed(",".join(forwarded_for).split(",")) if forwarded_for else ():
        if not any(ip_address(client) in network for network in trusted):
            break
        if (forwarded := _parse(hop)) is None:
            break
        client = forwarded
    return client[:8]


def _parse(text: str) -> bytes | None:
    # Some load balancers add the port: 203.0.113.7:4711 or [2001:db8::7]:4711.
    text = text.strip()
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        packed = inet_pton(AF_INET6 if ":" in text else AF_INET, text.partition("%")[0])
    except (OSError, ValueError):
        return None
    return packed.removeprefix(IPV4_IN_IPV6)
