"""All of this process's sockets: letting them in, pings, published changes, and shutting down."""

import asyncio
import resource
import time
from collections.abc import Coroutine
from typing import Any

import msgpack
import structlog

from waiting_room.capacity.engine import Engine
from waiting_room.capacity.scripts import CHANGES_CHANNEL
from waiting_room.errors import InvalidCredentials, NotFound, Unavailable
from waiting_room.gateway.audience import Audience
from waiting_room.gateway.connection import Connection
from waiting_room.gateway.messages import Close
from waiting_room.gateway.pings import TICK_SECONDS, PingTurns
from waiting_room.gateway.pooled_parsers import ParserPool
from waiting_room.model.ids import QUEUE_ID_LENGTH, TICKET_ID, queue_id_of
from waiting_room.model.queue import QueueSnapshot
from waiting_room.model.stored import read_flat
from waiting_room.queues.tickets import Tickets
from waiting_room.stores.valkey import ValkeyClient
from waiting_room.tokens import TicketClaims, Tokens

log = structlog.get_logger(__name__)

AUTH_SECONDS = 5
HANG_UP_SECONDS = 2
MAX_PENDING_HANDSHAKES = 1000
FILES_KEPT_FOR_HTTP = 0.05
CLOSES_PER_SECOND = 200
"""At shutdown, unless that would take longer than RECONNECT_SPREAD_SECONDS."""


def socket_limit() -> int:
    """How many sockets one process holds. The rest of its open files are kept for /access."""
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return open_files - max(100, int(open_files * FILES_KEPT_FOR_HTTP))


class Hub:
    def __init__(
        self, valkey: ValkeyClient, engine: Engine, tickets: Tickets, tokens: Tokens
    ) -> None:
        self._valkey, self._engine, self._tickets, self._tokens = valkey, engine, tickets, tokens
        self.is_draining = False
        self.parsers = ParserPool()
        self.pings = PingTurns[Connection]()
        self.socket_count = 0
        self._socket_limit = socket_limit()
        self._audiences: dict[str, Audience] = {}
        self._awaiting_token: dict[Connection, float] = {}
        self._awaiting_hang_up: dict[Connection, float] = {}
        self._greetings = 0
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Until cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_time())
                tasks.create_task(
                    self._valkey.listen(CHANGES_CHANNEL, self._hear, self._read_all_soon)
                )
        finally:
            for task in self._tasks:
                task.cancel()

    def welcome(self, socket: Connection, token: str | None) -> None:
        self.socket_count += 1
        self.pings.add(socket)
        if self.is_draining:
            socket.close(Close.RESTARTING, "restarting")
        elif self.socket_count > self._socket_limit:
            socket.close(Close.TRY_LATER, "too many sockets here")
        elif token is not None:
            self.authenticate(socket, token)
        elif len(self._awaiting_token) >= MAX_PENDING_HANDSHAKES:
            socket.close(Close.TRY_LATER, "too many handshakes")
        else:
            self._awaiting_token[socket] = time.monotonic() + AUTH_SECONDS

    def authenticate(self, socket: Connection, token: str) -> None:
        self._awaiting_token.pop(socket, None)
        socket.has_token = True
        try:
            claims = self._tokens.verify(token.encode(errors="replace"))
        except InvalidCredentials:
            claims = None
        if isinstance(claims, TicketClaims) and not TICKET_ID.fullmatch(socket.ticket_id):
            socket.close(Close.NO_SUCH_TICKET, "no such ticket")
        elif not isinstance(claims, TicketClaims) or claims.ticket_id != socket.ticket_id:
            socket.close(Close.BAD_TOKEN, "bad token")
        elif self._greetings >= MAX_PENDING_HANDSHAKES:
            socket.close(Close.TRY_LATER, "too many handshakes")
        else:
            # It joins the audience before its first read, so that no change falls between them.
            audience = self._audience_for(claims)
            if audience.add(socket):
                self._greetings += 1
                self._own(self._greet(audience, socket, claims))
            else:
                socket.close(Close.TOO_MANY, "too many sockets for this ticket")

    async def _greet(self, audience: Audience, socket: Connection, claims: TicketClaims) -> None:
        try:
            audience.greet(socket, await self._tickets.watch(claims))
        except NotFound:
            socket.close(Close.NO_SUCH_TICKET, "no such ticket")
        except Unavailable:
            socket.close(Close.TRY_LATER, "try again shortly")
        finally:
            self._greetings -= 1

    def _audience_for(self, claims: TicketClaims) -> Audience:
        queue_id = queue_id_of(claims.ticket_id)
        if queue_id not in self._audiences:
            audience = Audience(self._engine, self._tickets, claims.tenant_id, queue_id)
            self._audiences[queue_id] = audience
            self._own(self._serve(audience))
        return self._audiences[queue_id]

    async def _serve(self, audience: Audience) -> None:
        while len(audience):
            try:
                await audience.refresh_while_watched()
            except Exception:
                log.exception("refresh_failed", queue_id=audience.queue_id)
        del self._audiences[audience.queue_id]

    def _own(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def await_hang_up(self, socket: Connection) -> None:
        self._stop_serving(socket)
        self._awaiting_hang_up[socket] = time.monotonic() + HANG_UP_SECONDS

    def forget(self, socket: Connection) -> None:
        self._stop_serving(socket)
        self._awaiting_hang_up.pop(socket, None)
        if socket.ping_turn is not None:
            self.pings.remove(socket)
            self.socket_count -= 1

    def _stop_serving(self, socket: Connection) -> None:
        self._awaiting_token.pop(socket, None)
        if audience := self._audiences.get(queue_id_of(socket.ticket_id)):
            audience.remove(socket)

    def _hear(self, message: bytes) -> None:
        audience = self._audiences.get(message[:QUEUE_ID_LENGTH].decode("latin-1"))
        if audience is not None:
            snapshot, changes = msgpack.unpackb(message[QUEUE_ID_LENGTH:])
            audience.hear(read_flat(QueueSnapshot, snapshot), changes)

    def _read_all_soon(self) -> None:
        for audience in self._audiences.values():
            audience.read_all_soon()

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for socket in _overdue(self._awaiting_token):
                socket.close(Close.BAD_TOKEN, "no token")
            for socket in _overdue(self._awaiting_hang_up):
                socket.abort()
            for socket in self.pings.next_due():
                if socket.was_heard:
                    socket.ping()
                else:
                    socket.close(Close.TRY_LATER, "no answer to a ping")

    async def close_all(self, longest_seconds: float) -> None:
        """Spreads the closes out, so that the crowd does not all come back at once."""
        sockets = list(self.pings)
        spread_seconds = min(longest_seconds, max(1, len(sockets) / CLOSES_PER_SECOND))
        began = time.monotonic()
        for index, socket in enumerate(sockets):
            early_by = began + spread_seconds * index / len(sockets) - time.monotonic()
            if early_by > 0.01 or index % 100 == 0:
                await asyncio.sleep(max(0, early_by))
            socket.close(Close.RESTARTING, "restarting")
        deadline = time.monotonic() + HANG_UP_SECONDS
        while self.socket_count and time.monotonic() < deadline:
            await asyncio.sleep(0.02)


def _overdue(deadlines: dict[Connection, float]) -> list[Connection]:
    now = time.monotonic()
    return [socket for socket, deadline in deadlines.items() if deadline <= now]
