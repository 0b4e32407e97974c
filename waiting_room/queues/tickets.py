"""Finds a ticket wherever it is, and shows it to its visitor."""

from collections.abc import Sequence
from typing import Any

from waiting_room.capacity.engine import Engine
from waiting_room.capacity.scripts import Restoring
from waiting_room.errors import NotFound
from waiting_room.model.ids import queue_id_of
from waiting_room.model.ticket import Absent, Standing, Ticket
from waiting_room.model.times import format_ms
from waiting_room.queues.tombstones import Tombstones
from waiting_room.store.history import History
from waiting_room.tokens import TicketClaims, Tokens


def no_such_ticket() -> NotFound:
    return NotFound("There is no such ticket.")


class Tickets:
    def __init__(
        self, engine: Engine, history: History, tokens: Tokens, tombstones: Tombstones
    ) -> None:
        self._engine = engine
        self._history = history
        self._tokens = tokens
        self._tombstones = tombstones

    async def watch(self, claims: TicketClaims) -> Standing:
        """For the ticket's own visitor, who counts as present."""
        found = await self._engine.watch(claims.tenant_id, claims.ticket_id)
        return await self.resolve(found, claims)

    async def resolve(
        self, found: Standing | Absent, claims: TicketClaims | None = None
    ) -> Standing:
        """Follows an absent ticket to history. With its token, seats it again if it was lost."""
        if isinstance(found, Standing):
            return found
        if ended := await self.ended([found]):
            return ended[0]
        if claims is not None and not await self._was_erased(claims):
            reseated = await self._engine.reseat(claims)
            return await self.resolve(reseated)
        raise no_such_ticket()

    async def _was_erased(self, claims: TicketClaims) -> bool:
        return claims.subject is not None and await self._tombstones.was_erased_since(
            claims.tenant_id, claims.subject, claims.joined_at_ms
        )

    async def ended(self, absent: Sequence[Absent]) -> list[Standing]:
        """Those of one queue's absent tickets that history knows."""
        queue = absent[0].queue
        known = await self._history.tickets_by_id(
            queue.tenant_id, [each.ticket_id for each in absent]
        )
        if any(ticket.is_live for ticket in known.values()):
            # It was seated again, or the queue was rebuilt, between the two reads.
            raise Restoring
        return [Standing(ticket, None, queue) for ticket in known.values()]

    async def remove_device(
        self, tenant_id: str, ticket_id: str, installation_id: str
    ) -> Absent | None:
        absent = await self._engine.remove_device(tenant_id, ticket_id, installation_id)
        if absent:
            await self._history.remove_device(tenant_id, ticket_id, installation_id, None)
        return absent

    def view(self, standing: Standing, *, with_token: bool = True) -> dict[str, Any]:
        ticket, position, queue = standing
        is_admitted = ticket.status == "admitted"
        return {
            "id": ticket.id,
            "queueId": queue_id_of(ticket.id),
            "status": ticket.status,
            "reason": ticket.reason,
            "position": position,
            "waiting": queue.waiting,
            "estimatedWaitSeconds": queue.estimated_wait_seconds(position) if position else None,
            "pollAfterSeconds": _poll_after_seconds(standing),
            "queueStatus": queue.status,
            "message": queue.message,
            "label": ticket.label,
            "sessionToken": self._session_token(standing) if is_admitted and with_token else None,
            "sessionExpiresAt": _time(ticket, ticket.session_expires_at_ms),
            "claimBy": _time(ticket, ticket.claim_by_ms),
        }

    def _session_token(self, standing: Standing) -> str:
        return self._tokens.session_token(standing.queue.tenant_id, standing.ticket)


def _time(ticket: Ticket, at_ms: int | None) -> str | None:
    return format_ms(at_ms) if at_ms and ticket.status == "admitted" else None


def _poll_after_seconds(standing: Standing) -> int | None:
    if standing.ticket.status == "waiting":
        return standing.queue.poll_after_seconds(standing.position)
    return standing.queue.longest_poll_seconds if standing.ticket.is_live else None
