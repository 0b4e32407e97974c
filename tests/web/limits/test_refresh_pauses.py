"""A read's news goes out in pieces, and anything may happen in the pauses between them."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from tests.support.api import Api
from waiting_room.capacity.codec import pack_ticket
from waiting_room.capacity.outcomes import watched
from waiting_room.gateway import audience
from waiting_room.gateway.connection import Connection
from waiting_room.model.ids import member_of

CROWD = 6


class Line:
    """Sockets that are read only when the test says so, and have each moved up one place."""

    def __init__(self, api, audience, tickets, sockets):
        self.api = api
        self.audience, self.tickets, self.sockets = audience, tickets, sockets
        self.members = [member_of(ticket["id"]) for ticket in tickets]
        self.told = []

    def connection(self, index):
        return self.audience._sockets[self.members[index]][0]

    async def read(self, members=None, front=None, in_first_pause=lambda: None):
        reading = asyncio.create_task(self.audience._read(members or self.members, front))
        self.told.clear()
        async with asyncio.timeout(10):
            while not self.told:
                await asyncio.sleep(0)
            self.told_before_pause = len(self.told)
            in_first_pause()
            await reading


@pytest.fixture
async def line(worker, tenant, monkeypatch):
    async def never(*_):
        pass

    monkeypatch.setattr(audience, "SMALLEST_PIECE", 1)
    monkeypatch.setattr(audience.Audience, "_refresh", never)
    async with Api(worker.url, tenant) as api, AsyncExitStack() as stack:
        queue_id = await api.create_queue(capacity=0)
        leaver, *tickets = [await api.join(queue_id) for _ in range(CROWD + 1)]
        sockets = [await stack.enter_async_context(api.socket(ticket)) for ticket in tickets]
        for socket in sockets:
            await socket.until("state")
        await worker.services.engine.cancel(tenant.id, leaver["id"], "left")
        line, send = Line(api, worker.hub._audiences[queue_id], tickets, sockets), Connection.send

        def noting(connection, message):
            line.told.append(connection.ticket_id)
            send(connection, message)

        monkeypatch.setattr(Connection, "send", noting)
        yield line


async def test_other_work_runs_before_the_last_socket_is_told(line):
    await line.read()
    assert line.told_before_pause < CROWD
    for position, socket in enumerate(line.sockets, 1):
        assert (await socket.until("position_changed"))["position"] == position


async def test_the_front_is_told_first(line):
    await line.read(line.members[3:], front=3)
    assert line.told == [ticket["id"] for ticket in line.tickets]


async def test_a_line_that_stands_still_needs_no_pause(line):
    await line.read()
    line.told.clear()
    queue, read = line.audience._queue, {member: n for n, member in enumerate(line.members, 1)}
    with pytest.raises(StopIteration):
        line.audience._pass_on(queue, read).send(None)
    assert not line.told


async def test_a_socket_that_is_not_yet_greeted_is_told_nothing(line):
    line.connection(-1).status = None
    await line.read()
    assert line.told == [ticket["id"] for ticket in line.tickets[:-1]]


async def test_news_heard_in_a_pause_comes_with_the_next_read(line):
    def hear_news():
        line.audience.hear(replace(line.audience._queue, now_ms=2**50, message="Soon"), [])

    await line.read(in_first_pause=hear_news)
    await line.api.change(line.audience.queue_id, message="Soon")
    await line.read()
    for position, socket in enumerate(line.sockets, 1):
        state = await socket.until("state")
        assert (state["message"], state["position"]) == ("Soon", position)


async def test_a_socket_that_closes_in_a_pause_is_told_nothing(line):
    await line.read(in_first_pause=lambda: line.connection(-1).close(1013))
    assert line.told == [ticket["id"] for ticket in line.tickets[:-1]]


async def test_no_position_follows_an_admission_heard_in_a_pause(line):
    def hear_admission():
        queue = line.audience._queue
        ticket = watched(line.tickets[-1]["id"], queue, 1).ticket._replace(
            status="admitted", admitted_at_ms=queue.now_ms, session_expires_at_ms=queue.now_ms + 1
        )
        line.audience.hear(queue, [(line.members[-1], pack_ticket(ticket))])

    await line.read(in_first_pause=hear_admission)
    assert line.told.count(line.tickets[-1]["id"]) == 1
    assert (await line.sockets[-1].receive())["type"] == "admitted"
