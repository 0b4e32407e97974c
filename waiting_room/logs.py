"""Logs go to standard error: readable on a terminal, one JSON object a line elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog


def configure_logs(level: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.CallsiteParameterAdder(
            [structlog.processors.CallsiteParameter.PROCESS]
        ),
    ]
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    # Plain tracebacks: the richer kind prints local variables, and with them tokens.
    final: list[structlog.typing.Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.format_exc_info,
        renderer,
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processors=final)
    )
    # Libraries log addresses and payloads below this level.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("waiting_room").setLevel(level.upper())
    logging.getLogger("waiting_room_admin").setLevel(level.upper())
    # Its warnings are about visitors' malformed requests, which anyone could fill the log with.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *shared,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


@contextmanager
def outages_unlogged() -> Iterator[None]:
    """For a caller that reports a store's failure itself."""
    logging.getLogger(__name__).setLevel(logging.ERROR)
    try:
        yield
    finally:
        logging.getLogger(__name__).setLevel(logging.NOTSET)


class OutageLog:
    """Says that a store fails, at most once in a while however many requests notice."""

    QUIET_SECONDS = 10

    def __init__(self, event: str) -> None:
        self._event = event
        self._quiet_until = 0.0

    def report(self, cause: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + self.QUIET_SECONDS
            structlog.get_logger(__name__).warning(self._event, cause=cause)
