"""One request, as a handler sees it."""

from starlette.requests import Request

from waiting_room.services import Services
from waiting_room.tenants.tenant import Key
from waiting_room.tokens import SessionClaims, TicketClaims


class Call:
    __slots__ = (
        "body",
        "caller",
        "headers",
        "method",
        "params",
        "peer",
        "query",
        "raw_headers",
        "request",
        "services",
    )

    def __init__(
        self,
        services: Services,
        method: str,
        params: dict[str, str],
        raw_headers: list[tuple[bytes, bytes]],
        query: bytes,
        body: bytes,
        peer: str,
        request: Request | None = None,
    ) -> None:
        self.services = services
        self.method = method
        self.params = params
        self.raw_headers = raw_headers
        self.headers = dict(raw_headers)
        self.query = query
        self.body = body
        self.peer = peer
        self.request = request
        """Starlette's view of it. A request that came by the fast path has none."""
        self.caller: Key | TicketClaims | SessionClaims | None = None

    def header(self, name: str) -> str | None:
        value = self.headers.get(name.encode())
        return None if value is None else value.decode("latin-1")

    @property
    def tenant_id(self) -> str:
        assert self.caller is not None
        return self.caller.tenant_id

    @property
    def key(self) -> Key:
        assert isinstance(self.caller, Key)
        return self.caller

    @property
    def ticket_claims(self) -> TicketClaims | None:
        return self.caller if isinstance(self.caller, TicketClaims) else None

    @property
    def queue_id(self) -> str:
        return self.params["queueId"]

    @property
    def ticket_id(self) -> str:
        return self.params["ticketId"]
