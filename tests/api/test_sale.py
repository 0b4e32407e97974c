"""A sale's levers and deadlines by the real clock, as sockets, polls and history see them."""

import asyncio
import hashlib
from datetime import datetime, timedelta

import jwt
import pytest

from tests.support.api import bearer, body_of, in_seconds, problem_of


async def status_of(api, queue_id):
    return body_of(await api.get(f"/queues/{queue_id}/status"))


async def test_a_scheduled_sale_from_before_the_pre_queue_to_its_closing_time(api):
    queue_id = await api.create_queue(preQueueOpensAt=in_seconds(600), opensAt=in_seconds(1200))
    assert problem_of(await api.post(f"/queues/{queue_id}/tickets")) == (409, "queue_not_open")

    await api.change(queue_id, preQueueOpensAt=in_seconds(-1))
    tickets = [await api.join(queue_id, subject=f"fan-{n}") for n in range(6)]
    assert {(each["queueStatus"], each["position"]) for each in tickets} == {("prequeue", None)}
    assert "place" not in jwt.decode(tickets[0]["ticketToken"], options={"verify_signature": False})
    committed = (await status_of(api, queue_id))["draw"]
    assert committed["seed"] is None

    async with api.socket(tickets[0]) as socket:
        assert (await socket.until("state"))["position"] is None
        await api.change(queue_id, opensAt=in_seconds(1))
        # The new time is news too, unless the opening overtakes it.
        while (message := await socket.receive())["queueStatus"] == "prequeue":
            assert message["inDraw"]
        assert (message["queueStatus"], message["opensAt"]) == ("open", None)
    seed = (await status_of(api, queue_id))["draw"]["seed"]
    assert hashlib.sha256(seed.encode()).hexdigest() == committed["commitment"]

    def lot(number):
        return hashlib.sha1(f"{seed}:fan-{number}".encode()).hexdigest()[:10]

    winner, *others = (tickets[number] for number in sorted(range(6), key=lot))
    await api.until_status(winner, "admitted")
    assert [(await api.poll(each))["position"] for each in others] == [1, 2, 3, 4, 5]

    async with api.socket(others[0]) as socket:
        await socket.until("state")
        await api.change(queue_id, closesAt=in_seconds(1))
        await socket.until("cancelled", reason="closed")


async def test_pause_message_capacity_sold_out_and_reopen(api, second_api):
    queue_id = await api.create_queue()
    path = f"/queues/{queue_id}"
    first, second, third, fourth = [await api.join(queue_id) for _ in range(4)]
    async with second_api.socket(third) as socket:
        await socket.until("state")
        assert body_of(await api.post(f"{path}/pause"))["status"] == "paused"
        await socket.until("state", queueStatus="paused", estimatedWaitSeconds=None)
        await api.change(queue_id, message="Back soon", capacity=2)
        await socket.until("state", message="Back soon", position=2)
        assert (await api.join(queue_id))["position"] == 4

        await api.post(f"{path}/resume")
        assert (await api.poll(second))["status"] == "admitted"
        await api.change(queue_id, capacity=0)
        closed = body_of(await api.post(f"{path}/close", json={"reason": "sold_out"}))
        assert (closed["status"], closed["closedReason"]) == ("closed", "sold_out")
        await socket.until("cancelled", reason="sold_out", queueStatus="closed")
        assert await socket.close_code() == 1000

    assert (await api.poll(fourth))["reason"] == "sold_out"
    assert (await api.access(first)).status_code == 200
    for action in ("pause", "resume", "tickets"):
        assert problem_of(await api.post(f"{path}/{action}")) == (409, "queue_closed")
    assert (await api.change(queue_id, message=None))["status"] == "closed"
    assert body_of(await api.post(f"{path}/reopen"))["status"] == "open"
    assert (await api.join(queue_id))["position"] == 1
    events = await api.events(queue_id, at_least=2, ticketId=fourth["id"])
    assert (events[1]["type"], events[1]["data"]["reason"]) == ("ticket.cancelled", "sold_out")


async def test_each_deadline_ends_its_ticket_with_nobody_asking(api):
    async def reason_of_end(event_type, **settings):
        queue_id = await api.create_queue(**settings)
        ticket = await api.join(queue_id)
        last = (await api.events(queue_id, at_least=3 if ticket["sessionToken"] else 2))[-1]
        assert last["type"] == event_type
        assert (await api.poll(ticket))["reason"] == last["data"]["reason"]
        if ticket["sessionToken"]:
            assert problem_of(await api.access(ticket)) == (410, "session_ended")
        return last["data"]["reason"]

    assert await asyncio.gather(
        reason_of_end("ticket.session_expired", sessionTtlSeconds=1),
        reason_of_end("ticket.session_expired", claimTtlSeconds=1),
        reason_of_end("ticket.session_expired", sessionIdleSeconds=1, accessCacheSeconds=0),
        reason_of_end("ticket.expired", capacity=0, abandonAfterSeconds=1),
        reason_of_end("ticket.expired", capacity=0, ticketTtlSeconds=1),
    ) == ["timeout", "unclaimed", "idle", "abandoned", "timeout"]


async def test_the_pace_holds_across_instances(api, second_api):
    queue_id = await api.create_queue(capacity=100, admitPerMinute=240)
    await asyncio.gather(*(each.join(queue_id) for each in [api, second_api] * 4))
    events = await api.events(queue_id, at_least=16)
    first, *_, last = (
        datetime.fromisoformat(event["timestamp"])
        for event in events
        if event["type"] == "ticket.admitted"
    )
    assert (last - first).total_seconds() >= 7 * 60 / 240


async def test_the_backend_extends_within_the_limit_and_completes(api):
    queue_id = await api.create_queue(
        sessionTtlSeconds=100, maxExtensionSeconds=200, claimTtlSeconds=60
    )
    ticket, waiting = await api.join(queue_id), await api.join(queue_id)

    async def extend(which, seconds):
        return await api.post(f"/tickets/{which['id']}/extend", json={"until": in_seconds(seconds)})

    async def complete(which):
        return await api.post(f"/tickets/{which['id']}/complete")

    async with api.socket(ticket) as socket:
        state = await socket.until("state")
        ends_at = datetime.fromisoformat(state["sessionExpiresAt"])
        assert ends_at - datetime.fromisoformat(state["claimBy"]) == timedelta(seconds=100 - 60)
        until = ends_at + timedelta(seconds=150)
        path = f"/tickets/{ticket['id']}/extend"
        extended = body_of(await api.post(path, json={"until": until.isoformat()}))
        assert extended["claimBy"] is None
        await socket.until("state", sessionExpiresAt=extended["sessionExpiresAt"])
    assert datetime.fromisoformat(extended["sessionExpiresAt"]) == until
    assert body_of(await api.access(ticket))["sessionExpiresAt"] == extended["sessionExpiresAt"]
    for which, seconds in (ticket, 310), (ticket, -5), (waiting, 50):
        assert problem_of(await extend(which, seconds)) == (409, "extension_refused")

    assert problem_of(await complete(waiting)) == (409, "not_admitted")
    assert body_of(await complete(ticket))["status"] == "completed"
    await api.events(queue_id, at_least=5)
    assert body_of(await complete(ticket))["status"] == "completed"
    assert problem_of(await extend(ticket, 50)) == (409, "extension_refused")
    assert (await api.poll(waiting))["status"] == "admitted"


async def test_leaving_is_safe_to_repeat(api):
    queue_id = await api.create_queue()
    for ticket in await api.join(queue_id), await api.join(queue_id):
        for _ in range(2):
            path, headers = f"/tickets/{ticket['id']}", bearer(ticket["ticketToken"])
            assert (await api.delete(path, headers=headers)).status_code == 204
        left = await api.poll(ticket)
        assert (left["status"], left["reason"], left["sessionToken"]) == ("cancelled", "left", None)


async def test_an_operator_calls_people_in_order_and_may_retry(api, second_api):
    queue_id = await api.create_queue(mode="operator")
    tickets = [await api.join(queue_id) for _ in range(3)]
    assert [ticket["position"] for ticket in tickets] == [1, 2, 3]

    async def call(through, replay):
        body, headers = {"count": 2, "label": "Desk 3"}, {"Idempotency-Key": replay}
        reply = await through.post(f"/queues/{queue_id}/call-next", json=body, headers=headers)
        return [ticket["id"] for ticket in body_of(reply)["data"]]

    async with api.socket(tickets[1]) as socket:
        await socket.until("state")
        called, retried = await asyncio.gather(call(api, "one"), call(second_api, "one"))
        await socket.until("admitted", label="Desk 3")
    assert called == retried == [tickets[0]["id"], tickets[1]["id"]]
    assert await call(api, "two") == [tickets[2]["id"]]
    assert await call(api, "three") == []
    wrong = await api.post(f"/queues/{await api.create_queue()}/call-next")
    assert problem_of(wrong) == (409, "wrong_mode")


@pytest.mark.parametrize("reason", ["left", "revoked", "superseded"])
async def test_a_closing_reason_cannot_pass_for_one_of_a_single_ticket(api, reason):
    queue_id = await api.create_queue()
    reply = await api.post(f"/queues/{queue_id}/close", json={"reason": reason})
    assert body_of(reply, 422)["errors"][0]["field"] == "reason"
    assert body_of(await api.get(f"/queues/{queue_id}"))["status"] == "open"
