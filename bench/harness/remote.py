"""An object in a process of its own, so that its load and its timing are apart from ours."""

import asyncio
import gc
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import uvloop

from bench.harness.report import BenchError


class Remote:
    def __init__(self, pid: int, pipe: Connection) -> None:
        self.pid = pid
        self._pipe = pipe

    async def call(self, method: str, *arguments: object) -> Any:
        """Awaits one of the object's methods. One call at a time."""
        try:
            self._pipe.send((method, arguments))
            return await _receive(self._pipe)
        except (EOFError, OSError):
            raise BenchError(f"a load generator failed in {method}") from None


@contextmanager
def remote(build: Callable[..., object], *arguments: object) -> Iterator[Remote]:
    """The process also ends by itself if we are killed, because its pipe closes."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(theirs, build, arguments))
    process.start()
    theirs.close()
    try:
        assert process.pid
        yield Remote(process.pid, ours)
    finally:
        process.kill()
        process.join()
        ours.close()


def _run(pipe: Connection, build: Callable[..., object], arguments: tuple[object, ...]) -> None:
    async def serve() -> None:
        target = build(*arguments)
        while True:
            method, values = await _receive(pipe)
            pipe.send(await getattr(target, method)(*values))

    # A collection's pause here would be counted as the server's latency.
    gc.disable()
    with suppress(EOFError, KeyboardInterrupt):
        uvloop.run(serve())


async def _receive(pipe: Connection) -> Any:
    while not pipe.poll():
        await asyncio.sleep(0.05)
    return pipe.recv()
