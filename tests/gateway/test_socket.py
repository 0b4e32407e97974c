import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.support.api import Api, Socket, bearer
from waiting_room.gateway.audience import MAX_SOCKETS_PER_TICKET


@pytest.fixture
async def ticket(api):
    return await api.join(await api.create_queue(capacity=0))


async def test_the_token_goes_in_the_query_a_header_or_the_first_message(api, service, ticket):
    url, token = api.socket_url(ticket), ticket["ticketToken"]
    state = {"type": "state"} | {name: ticket[name] for name in ticket if name != "ticketToken"}
    async with (
        api.socket(ticket) as by_query,
        Socket(url, additional_headers=bearer(token)) as by_header,
        Socket(url) as by_message,
    ):
        await by_message.send(type="auth", token=token)
        for socket in by_query, by_header, by_message:
            assert await socket.receive() == state
            await socket.send(type="of a later client")
            await socket.send(type="ping")
            assert await socket.receive() == {"type": "pong"}
    assert (await api.poll(ticket))["status"] == "waiting"
    assert token not in service.log


async def test_the_state_comes_before_the_answer_to_an_early_ping(api, ticket):
    async with Socket(api.socket_url(ticket)) as socket:
        await socket.send(type="auth", token=ticket["ticketToken"])
        await socket.send(type="ping")
        assert [(await socket.receive())["type"] for _ in range(2)] == ["state", "pong"]


async def test_anything_but_the_tickets_own_token_is_closed_with_4401(api, ticket):
    other, url = await api.join(await api.create_queue()), api.socket_url(ticket)
    async with Socket(url) as silent:
        for token in ("junk", other["ticketToken"], other["sessionToken"], api.tenant.api_key):
            async with Socket(f"{url}?token={token}") as socket:
                assert await socket.close_code() == 4401
        for first in ('{"type": "ping"}', "not json", r'{"type": "auth", "token": 5}', b"\xff"):
            async with Socket(url) as socket:
                await socket.connection.send(first)
                assert await socket.close_code() == 4401
        assert await silent.close_code() == 4401


async def test_an_ended_ticket_gets_its_state_and_a_deleted_one_4404(api, ticket):
    await api.delete(f"/tickets/{ticket['id']}")
    await api.events(ticket["queueId"], at_least=2)
    async with api.socket(ticket) as socket:
        await socket.until("state", status="cancelled", reason="revoked")
        assert await socket.close_code() == 1000
    await api.delete(f"/queues/{ticket['queueId']}")
    async with api.socket(ticket) as socket:
        assert await socket.close_code() == 4404


async def test_ends_that_come_with_time_are_told(api):
    for kind, settings in (
        ("session_expired", {"sessionTtlSeconds": 1}),
        ("expired", {"ticketTtlSeconds": 1}),
    ):
        queue_id = await api.create_queue(capacity=0)
        async with api.socket(await api.join(queue_id)) as socket:
            await socket.until("state")
            await api.change(queue_id, capacity=int(kind == "session_expired"), **settings)
            await socket.until(kind, reason="timeout")
            assert await socket.close_code() == 1000


async def test_an_open_socket_never_counts_as_absent(api):
    queue_id = await api.create_queue(capacity=0, abandonAfterSeconds=1)
    watching = await api.join(queue_id)
    async with api.socket(watching):
        for _ in range(2):
            await api.until_status(await api.join(queue_id), "expired")
        await api.until_status(watching, "waiting")
    assert (await api.until_status(watching, "expired"))["reason"] == "abandoned"


async def test_an_admission_whose_message_was_lost_is_told_all_the_same(own_deployment):
    def valkey(*words):
        return own_deployment.run(lambda services: services.valkey.command(*words))

    with own_deployment.instance() as instance:
        async with Api(instance.url, own_deployment.create_tenant()) as api:
            queue_id = await api.create_queue(capacity=0)
            async with api.socket(await api.join(queue_id)) as socket:
                await socket.until("state")
                # A user who may not subscribe at all is refused by the guard.
                valkey("ACL", "SETUSER", "default", "-subscribe", "+subscribe|wr:wake")
                valkey("CLIENT", "KILL", "TYPE", "pubsub")
                await api.change(queue_id, capacity=1)
                await socket.until("admitted")


async def test_positions_reach_the_front_and_the_back_of_a_long_line(api, deployment):
    queue_id = await api.create_queue(capacity=0)
    first, front = await api.join(queue_id), await api.join(queue_id)

    async def fill(services):
        joins = (services.engine.join(api.tenant.id, queue_id, {}) for _ in range(1500))
        await asyncio.gather(*joins)

    deployment.run(fill)
    async with api.socket(front) as near, api.socket(await api.join(queue_id)) as far:
        await near.until("state", position=2)
        await far.until("state", position=1503)
        await api.delete(f"/tickets/{first['id']}")
        await far.until("position_changed", position=1502)
        assert await near.receive() == {
            "type": "position_changed",
            "position": 1,
            "waiting": 1502,
            "estimatedWaitSeconds": None,
            "waitRangeSeconds": None,
        }


async def test_every_way_to_ask_gives_the_range(api):
    """At one admission a minute, a place is worth a minute, and the next turn may come at once."""
    queue_id = await api.create_queue(capacity=100, admitPerMinute=1)
    _, first, second = [await api.join(queue_id) for _ in range(3)]

    def wait(news):
        return [news["estimatedWaitSeconds"], *news["waitRangeSeconds"]]

    assert wait(second) == pytest.approx([120, 60, 120], abs=2)
    status = (await api.get(f"/queues/{queue_id}/status")).json()
    assert wait(status) == pytest.approx([180, 120, 180], abs=4)
    async with api.socket(second) as socket:
        assert wait(await socket.until("state")) == pytest.approx([120, 60, 120], abs=2)
        await api.delete(f"/tickets/{first['id']}")
        assert wait(await socket.until("position_changed")) == pytest.approx([60, 0, 60], abs=2)


async def test_one_ticket_has_a_limit_of_sockets(api, ticket):
    async with AsyncExitStack() as stack:
        for _ in range(MAX_SOCKETS_PER_TICKET):
            await (await stack.enter_async_context(api.socket(ticket))).until("state")
        async with api.socket(ticket) as one_more:
            assert await one_more.close_code() == 4429


@pytest.mark.parametrize(
    ("message", "code"),
    [("x" * 4097, 1009), (["x" * 3000, "x" * 3000], 1009), ("not json", 1008), ("[" * 4000, 1008)],
    ids=["large", "fragmented", "text", "deep"],
)
async def test_a_bad_message_closes_the_socket_and_keeps_the_place(api, ticket, message, code):
    async with api.socket(ticket) as socket:
        await socket.until("state")
        await socket.connection.send(message)
        assert await socket.close_code() == code
    assert (await api.poll(ticket))["position"] == 1
