"""Prometheus metrics, summed over an instance's workers and served on a port of their own.

prometheus_client chooses between one process and many when it is first imported. So only the
processes that start inside `shared_folder` import `worker` and `server`.
"""

import asyncio
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from waiting_room.services import Services

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_folder() -> Iterator[None]:
    """Processes started inside this block keep their counts in one temporary folder."""
    with tempfile.TemporaryDirectory(prefix="waiting-room-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        yield


async def serve(listener: socket.socket, services: Services, stopping: asyncio.Event) -> None:
    from waiting_room.runtime.metrics import server

    await server.serve(listener, services, stopping)
