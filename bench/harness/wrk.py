"""Load from wrk, which is fast enough to saturate any server here."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.harness.client import CONNECTIONS, HOST
from bench.harness.servers import program

SCRIPT = Path(__file__).with_suffix(".lua")


def hammer(
    port: int,
    method: str,
    path: str,
    tokens: Sequence[str],
    *,
    expect: int,
    seconds: int,
    connections: int = CONNECTIONS,
) -> tuple[int, int]:
    """Sends one request over and over, with each token in turn."""
    head = f"{method} {path} HTTP/1.1\r\nAuthorization: Bearer %s\r\nHost: {HOST}:{port}\r\n\r\n"
    requests = [head % token for token in tokens]
    return repeat(port, requests, expect=expect, seconds=seconds, connections=connections)


def repeat(
    port: int,
    requests: Sequence[str],
    *,
    expect: int,
    seconds: int,
    connections: int = CONNECTIONS,
    returns_cookies: bool = False,
) -> tuple[int, int]:
    """How many replies had the expected status, and how many requests got anything else."""
    with tempfile.NamedTemporaryFile("w", newline="") as file:
        print(*requests, sep="", end="", file=file, flush=True)
        load = ["-t1", f"-c{connections}", f"-d{seconds}s", f"-s{SCRIPT}"]
        arguments = [str(expect), file.name, *(["cookies"] if returns_cookies else [])]
        command = [program("wrk"), *load, f"http://{HOST}:{port}", "--", *arguments]
        output = subprocess.check_output(command, timeout=seconds + 60)
    right, wrong = output.split()[-2:]
    return int(right), int(wrong)
