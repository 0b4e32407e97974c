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
    """How many replies had the expected status, and how many requests got anything else."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(*tokens, sep="\n", file=file, flush=True)
        load = ["-t1", f"-c{connections}", f"-d{seconds}s", f"-s{SCRIPT}"]
        target = [f"http://{HOST}:{port}{path}", "--", method, str(expect), file.name]
        output = subprocess.check_output([program("wrk"), *load, *target], timeout=seconds + 60)
    right, wrong = output.split()[-2:]
    return int(right), int(wrong)
