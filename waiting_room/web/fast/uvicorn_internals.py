"""The private methods of uvicorn that we override, and the only import of its protocols.

None of it is documented, so pyproject.toml caps the version and a test checks each name.
"""

from typing import Any

from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

__all__ = ["STATUS_LINE", "HttpProtocol", "RequestResponseCycle"]


class HttpProtocol(HttpToolsProtocol):
    @property
    def is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def takes_upgrade(self) -> bool:
        # A socket's frames would get in among the replies that are still due.
        return super()._should_upgrade() and not self.is_answering

    def start_request(self, cycle: RequestResponseCycle, app: Any) -> None:
        super()._start_asgi_task(cycle, app)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self.start_request(cycle, app)

    _should_upgrade = takes_upgrade
