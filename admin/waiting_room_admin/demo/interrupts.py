"""Ctrl-C, `kill` and a closed terminal all stop the demo, and none can cut its cleaning short."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def raise_on_interrupt() -> None:
    """For the time before the event loop."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    _on_first_signal(interrupt)


def run_until_interrupted(work: Coroutine[Any, Any, None]) -> None:
    async def run() -> None:
        task = asyncio.create_task(work)
        _on_first_signal(lambda: task.get_loop().call_soon_threadsafe(task.cancel))
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            _ignore_signals()

    asyncio.run(run())


def _on_first_signal(action: Callable[[], object]) -> None:
    def handle(*_: object) -> None:
        _ignore_signals()
        action()

    for number in SIGNALS:
        signal.signal(number, handle)


def _ignore_signals() -> None:
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
