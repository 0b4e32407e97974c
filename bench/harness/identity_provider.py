"""An OpenID Connect provider on loopback: one RSA key, and tokens signed with it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import jwt
import orjson
from cryptography.hazmat.primitives.asymmetric import rsa

from bench.harness.client import HOST

NAME = "benchmark"


@dataclass
class Provider:
    key: rsa.RSAPrivateKey
    config: dict[str, str]

    def token(self, subject: object) -> str:
        claims = {"iss": NAME, "aud": NAME, "sub": str(subject), "exp": int(time.time()) + 3600}
        return jwt.encode(claims, self.key, "RS256", {"kid": NAME})


@asynccontextmanager
async def identity_provider() -> AsyncIterator[Provider]:
    key = rsa.generate_private_key(65537, 2048)
    jwk = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": NAME}

    async def publish(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + orjson.dumps({"keys": [jwk]}))
        writer.close()

    async with await asyncio.start_server(publish, HOST, 0) as server:
        url = f"http://{HOST}:{server.sockets[0].getsockname()[1]}/keys"
        yield Provider(key, {"issuer": NAME, "audience": NAME, "jwksUrl": url})
