"""Whether a token whose ticket neither store has may seat it again."""

from waiting_room.capacity.inspection import Inspection
from waiting_room.history.relay import HistoryIsOlder
from waiting_room.model.ids import queue_id_of
from waiting_room.queues.tables import QueueRow
from waiting_room.queues.tombstones import Tombstones
from waiting_room.stores.postgres.database import VISITOR_TIMEOUT_SECONDS, Database
from waiting_room.tokens import TicketClaims


class LostTickets:
    def __init__(self, database: Database, inspection: Inspection, tombstones: Tombstones) -> None:
        self._database = database
        self._inspection = inspection
        self._tombstones = tombstones

    async def may_reseat(self, claims: TicketClaims) -> bool:
        """Not if it was erased, or may have ended in a part of history that Postgres lost."""
        queue_id = queue_id_of(claims.ticket_id)
        copy = await self._inspection.summary(queue_id)
        async with self._database.session(VISITOR_TIMEOUT_SECONDS) as session:
            row = await session.get(QueueRow, queue_id)
        if copy and (row is None or copy.is_ahead_of(row.epoch, row.relayed_seq)):
            raise HistoryIsOlder
        # Sequence numbers follow the clock, in microseconds.
        if row and claims.joined_at_ms * 1000 <= (row.lost_through_seq or 0):
            return False
        return claims.subject is None or not await self._tombstones.was_erased_since(
            claims.tenant_id, claims.subject, claims.joined_at_ms
        )
