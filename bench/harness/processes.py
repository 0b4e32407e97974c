"""Starts processes, and measures their CPU time and memory."""

import asyncio
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.harness.report import BenchError

KIB, MIB = 2**10, 2**20
STOP_SECONDS = 60


class Processes:
    """Some processes, with all their descendants."""

    def __init__(self, *pids: int) -> None:
        self.pids = pids

    def members(self) -> list[psutil.Process]:
        roots = [psutil.Process(pid) for pid in self.pids]
        return [process for root in roots for process in (root, *root.children(recursive=True))]

    def cpu_seconds(self) -> float:
        """Children that have ended count too, such as the forks that rewrite Valkey's log."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def pss_bytes(self) -> float:
        return self._total(lambda process: process.memory_full_info().pss)

    def listening_on(self, port: int | None) -> list[psutil.Process]:
        """Slow once many sockets are open."""
        sockets = psutil.net_connections("tcp")
        pids = {s.pid for s in sockets if s.status == "LISTEN" and s.laddr and s.laddr.port == port}
        return [process for process in self.members() if process.pid in pids]

    def _total(self, reading: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                total += reading(process)
        return total


@dataclass
class Cost:
    """CPU time of the server's own processes and of its stores, and time on the clock."""

    own_seconds: float = 0
    stores_seconds: float = 0
    wall_seconds: float = 0


@contextmanager
def cost_of(own: Processes, stores: Processes) -> Iterator[Cost]:
    """The cost is filled in when the block ends."""
    cost = Cost()
    own_before, stores_before = own.cpu_seconds(), stores.cpu_seconds()
    started = time.monotonic()
    yield cost
    cost.wall_seconds = time.monotonic() - started
    cost.own_seconds = own.cpu_seconds() - own_before
    cost.stores_seconds = stores.cpu_seconds() - stores_before


@contextmanager
def started(
    command: Sequence[str], environment: Mapping[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield process
    except Exception as error:
        if tail := log.read_text().splitlines()[-10:]:
            raise BenchError("\n".join([repr(error), "The server's log ends:", *tail])) from error
        raise
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            for member in Processes(process.pid).members():
                member.kill()
            process.wait()


async def until(what: str, check: Callable[[], Awaitable[object]], seconds: float = 600) -> None:
    """Looks ten times a second: seldom enough that looking adds little to what is measured."""
    deadline = time.monotonic() + seconds
    while not await check():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {seconds:g} s for {what}")
        await asyncio.sleep(0.1)
