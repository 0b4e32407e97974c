"""Reads history into the checker's records."""

import asyncio
from datetime import datetime

from tests.faults.run.records import Event, Ticket
from tests.support.sentinel import wait_for
from waiting_room.history.reader import History, event_of, past_ticket_of
from waiting_room.stores.postgres.database import Database, DatabaseUnavailable


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def events_from(documents):
    return [
        Event(
            each["id"],
            each["type"].removeprefix("ticket."),
            _seconds(each["timestamp"]),
            each["data"]["ticketId"],
            each["data"]["reason"],
        )
        for each in documents
    ]


def tickets_from(documents):
    return {
        each["id"]: Ticket(
            _seconds(each["joinedAt"]),
            each["priority"],
            each["subject"],
            each["status"],
            each["reason"],
        )
        for each in documents
    }


def held_by(server, tenant_id, queue_id):
    """The events and their tickets, from a Postgres that the service is not using."""

    async def read():
        database = Database(server.url)
        try:
            everything = {"after_seq": 0, "limit": 10**6, "ticket_id": None}
            return [await History(database).events(tenant_id, queue_id, **everything)]
        except DatabaseUnavailable:
            return None  # A busy machine may miss the service's own deadline.
        finally:
            await database.engine.dispose()

    (pairs,) = wait_for(lambda: asyncio.run(read()), "the history")
    return (
        events_from(event_of(*pair).model_dump(mode="json") for pair in pairs),
        tickets_from(past_ticket_of(row).model_dump(mode="json") for _, row in pairs),
    )
