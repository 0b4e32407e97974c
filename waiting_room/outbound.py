"""The one way to reach a URL or a host that a tenant chose.

A tenant must not reach the operator's network through us, so a URL is public HTTPS unless the
operator lists its host or network. A name can change its address after it was saved: every new
connection resolves the name, checks the addresses, and connects to one of exactly those.
"""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import httpcore
import httpx

from waiting_room.errors import InvalidRequest, SetupError

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[Sequence[Address]]]

MAX_URL_LENGTH = 2048
LOOKUP_SECONDS = 3
# One dead address of several must not use up the whole deadline.
CONNECT_SECONDS = 3
IDLE_CONNECTIONS = 100
HEADERS = {"user-agent": "waiting-room", "accept-encoding": "identity"}

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Older Pythons call parts of these global. The last one is Azure's host agent.
_SPECIAL = [ip_network(n) for n in ("192.0.0.0/24", "2001::/23", "2002::/16", "168.63.129.16/32")]
HINT = "the operator can allow it with WAITING_ROOM_ALLOW_PRIVATE_TARGETS"


class OutboundError(Exception):
    """No reply came. The message may be shown to the tenant, and never holds the URL's path."""


class TargetRefused(OutboundError):
    """The URL breaks the rule, and nothing was sent."""


class NotListed(TargetRefused):
    """Only a host that the operator lists may be reached in this way."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    truncated: bool


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not special


async def system_resolver(host: str) -> list[Address]:
    # The event loop's own resolver runs two look-ups at a time, so two dead names would stop all.
    found = await asyncio.to_thread(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    return [ip_address(entry[4][0]) for entry in found]


@cache
def tls_context() -> ssl.SSLContext:
    """Made on first use and shared: loading the certificate authorities takes time and memory."""
    return httpx.create_ssl_context()


class TargetRule:
    def __init__(self, private_targets: Iterable[str], resolve: Resolver) -> None:
        self._resolve = resolve
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for target in private_targets:
            try:
                self._networks.append(ip_network(target.strip("[]"), strict=False))
            except ValueError:
                if set(target) & set("/:*@ "):
                    raise SetupError(
                        f"WAITING_ROOM_ALLOW_PRIVATE_TARGETS: {target!r} is not a host name, an "
                        "address or a network such as 10.0.0.0/8 (no scheme, port or wildcard)"
                    ) from None
                self._hosts.add(target.lower().rstrip("."))

    def lists(self, host: str) -> bool:
        with suppress(ValueError):
            return any(ip_address(host) in network for network in self._networks)
        return host.rstrip(".") in self._hosts

    async def addresses(self, scheme: str, host: str) -> Sequence[Address]:
        """Where `host` may be reached. Raises TargetRefused, or OSError for an unknown name."""
        listed = host.rstrip(".") in self._hosts
        needs_https = NotListed(f"must start with https://, or {HINT}")
        if scheme == "http" and not listed and not self._networks:
            raise needs_https
        try:
            addresses: Sequence[Address] = [ip_address(host)]
        except ValueError:
            try:
                async with asyncio.timeout(LOOKUP_SECONDS):
                    addresses = await self._resolve(host)
            except OSError as error:
                if scheme == "http" and not listed:
                    raise needs_https from None
                raise OSError(f"cannot find the address of {host}") from error
        # `localhost` is also ::1 where only 127.0.0.1 is listed: keep the addresses that pass.
        permitted = [
            address
            for address in addresses
            if listed
            or any(address in network for network in self._networks)
            or (scheme == "https" and is_public(address))
        ]
        if permitted:
            return permitted
        if any(map(is_public, addresses)):
            raise needs_https
        raise TargetRefused(f"{host} is not a public address; {HINT}")


class _GuardedNetwork(httpcore.AsyncNetworkBackend):
    def __init__(self, rule: TargetRule, scheme: str) -> None:
        self._rule = rule
        self._scheme = scheme

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: object = None,
    ) -> httpcore.AsyncNetworkStream:
        *others, last = await self._rule.addresses(self._scheme, host)
        network = httpcore.AnyIOBackend()
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await network.connect_tcp(str(address), port, CONNECT_SECONDS)
        return await network.connect_tcp(str(last), port)


def parse_url(text: str) -> httpx.URL:
    if len(text) > MAX_URL_LENGTH:
        raise TargetRefused(f"must have at most {MAX_URL_LENGTH} characters")
    try:
        url = httpx.URL(text)
        # Sending would fail on this: broken punycode, or an empty or overlong label.
        url.host.encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        raise TargetRefused("is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise TargetRefused("must be a URL that starts with https://")
    if b"%" in url.raw_host or (url.port is not None and not 0 < url.port < 65536):
        raise TargetRefused("has an invalid host or port")
    if url.userinfo:
        raise TargetRefused("must not hold a user name or password")
    return url


class Outbound:
    """Uses httpx's connection pool without its client, which would follow the environment's
    proxies, carry cookies from one tenant to the next, and log whole URLs."""

    def __init__(self, private_targets: Iterable[str], resolve: Resolver = system_resolver) -> None:
        self._rule = TargetRule(private_targets, resolve)
        self._pools: dict[str, httpcore.AsyncConnectionPool] = {}

    async def check(self, url: str, field: str) -> None:
        """Raises InvalidRequest for a URL that may not be saved.

        An HTTPS name that has no address yet passes: connecting checks it again.
        """
        try:
            parsed = parse_url(url)
            with suppress(OSError):
                await self._rule.addresses(parsed.scheme, parsed.raw_host.decode())
        except TargetRefused as refusal:
            raise InvalidRequest((field, str(refusal))) from None

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        content: bytes | None = None,
        deadline_seconds: float = 10,
        max_bytes: int = 64 * 1024,
    ) -> Reply:
        """Any status is a reply, a redirect too. Raises OutboundError when there is none.

        The caller limits how many requests run at once.
        """
        request = httpx.Request(method, parse_url(url), headers=HEADERS, content=content)
        request.headers.update(headers)
        try:
            async with asyncio.timeout(deadline_seconds):
                return await self._exchange(request, max_bytes)
        except TimeoutError:
            raise OutboundError(f"no complete reply within {deadline_seconds:g} s") from None
        except httpcore.ProtocolError:
            raise OutboundError("the connection ended without a valid HTTP reply") from None
        except (httpcore.NetworkError, httpcore.TimeoutException, OSError) as error:
            raise OutboundError(f"connection failed: {str(error) or 'it was reset'}") from None

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    async def _exchange(self, request: httpx.Request, max_bytes: int) -> Reply:
        url = request.url
        async with self._pool(url.scheme).stream(
            request.method,
            httpcore.URL(scheme=url.scheme, host=url.raw_host, port=url.port, target=url.raw_path),
            headers=request.headers.raw,
            content=request.content or None,
        ) as response:
            body = bytearray()
            async for chunk in response.aiter_stream():
                body += chunk
                if len(body) > max_bytes:
                    break
        headers = httpx.Headers(response.headers)
        return Reply(response.status, headers, bytes(body[:max_bytes]), len(body) > max_bytes)

    def _pool(self, scheme: str) -> httpcore.AsyncConnectionPool:
        if scheme not in self._pools:
            self._pools[scheme] = httpcore.AsyncConnectionPool(
                ssl_context=tls_context() if scheme == "https" else None,
                max_connections=None,
                max_keepalive_connections=IDLE_CONNECTIONS,
                keepalive_expiry=4,
                network_backend=_GuardedNetwork(self._rule, scheme),
            )
        return self._pools[scheme]
