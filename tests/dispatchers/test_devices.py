"""Registering devices, their milestones, and the places that they hold."""

import pytest

from support.providers import fcm_error
from tests.dispatchers.dispatching import deliveries, fill, one_delivery, phone, save_credentials
from tests.support.api import bearer, body_of, eventually, problem_of


@pytest.fixture
async def ticket(api, dispatch):
    await save_credentials(api, "fcm", "apns")
    return await api.join(await api.create_queue(capacity=0), subject="fan")


@pytest.fixture
def told(api, dispatch, fcm, apns):
    async def told(ticket, count):
        """Admits the ticket, and gives the tokens that hear of it."""
        dispatch.start()
        await api.change(ticket["queueId"], capacity=1)
        await deliveries(api, count, "delivered")
        await deliveries(api, count)
        return {sent.token for sent in fcm.received + apns.received}

    return told


async def register(api, ticket, name, device):
    path = f"/tickets/{ticket['id']}/devices/{name}"
    return await api.put(path, json=device, headers=bearer(ticket["ticketToken"]))


async def remove(api, ticket, name):
    path = f"/tickets/{ticket['id']}/devices/{name}"
    assert (await api.delete(path, headers=bearer(ticket["ticketToken"]))).status_code == 204


async def test_a_device_replaces_its_old_token_and_its_old_name(api, ticket, told):
    longest = "Ž: /" * 1024
    for name, device in [
        ("a", phone(token="old")),
        ("a", phone(token=longest)),
        ("b", phone("apns", token="ABCDEF")),
        ("b%20again", phone("apns", token="abcdef")),
        ("c", phone(token="removed")),
    ]:
        assert (await register(api, ticket, name, device)).status_code == 204
    for name in ("c", "c", "never-there"):
        await remove(api, ticket, name)
    assert await told(ticket, 2) == {longest, "abcdef"}


async def test_a_sixth_device_is_refused_but_a_join_makes_room_for_it(api, ticket, told):
    for name in "12345":
        assert (await register(api, ticket, name, phone(token=name))).status_code == 204
    assert problem_of(await register(api, ticket, "6", phone())) == (409, "too_many_devices")
    assert (await register(api, ticket, "5", phone(token="5b"))).status_code == 204
    again = await api.join(ticket["queueId"], subject="fan", device=phone(token="7"))
    assert again["id"] == ticket["id"]
    assert await told(ticket, 5) == {"2", "3", "4", "5b", "7"}


async def test_repeated_joins_add_each_device_once(api, told):
    await save_credentials(api, "fcm")
    queue_id = await api.create_queue(capacity=0)
    devices = [phone(token=token) for token in ("phone", "phone")]
    devices += [phone(token=token, installationId="tablet") for token in ("old", "new")]
    for device in devices:
        reply = await api.post(
            f"/queues/{queue_id}/tickets", json={"device": device}, headers={"Idempotency-Key": "k"}
        )
    assert await told(body_of(reply), 2) == {"phone", "new"}
    assert [event["type"] for event in await api.events(queue_id, 2)] == [
        "ticket.joined",
        "ticket.admitted",
    ]


async def test_a_device_removed_after_its_event_gets_nothing(api, ticket, dispatch, fcm):
    await register(api, ticket, "a", phone())
    await api.delete(f"/tickets/{ticket['id']}")
    await one_delivery(api, "pending")
    await remove(api, ticket, "a")

    async def is_removed():
        return not await dispatch.sql("SELECT FROM devices WHERE ticket_id = $1", ticket["id"])

    await eventually(is_removed)
    dispatch.start()
    assert (await one_delivery(api, "skipped"))["lastError"] == "The device was removed."
    assert not fcm.received


async def test_a_malformed_device_is_named_on_both_routes(api, ticket):
    for field, device in [
        ("platform", phone("ios")),
        ("token", phone(token="")),
        ("token", phone(token="x" * 4097)),
        ("token", phone(token="line\nbreak")),
        ("token", phone("apns", token="<ab12 cd34>")),
        ("token", phone("apns", token="ab/../cd")),
        ("locale", phone(locale="Croatian, please")),
        ("locale", phone(locale=7)),
        ("colour", phone(colour="red")),
    ]:
        put = body_of(await register(api, ticket, "a", device), 422)
        joined = await api.post(f"/queues/{ticket['queueId']}/tickets", json={"device": device})
        assert put["errors"][0]["field"] == field
        assert body_of(joined, 422)["errors"][0]["field"] == f"device.{field}"
    assert (
        "installationId" in body_of(await register(api, ticket, "a" * 257, phone()), 422)["detail"]
    )
    assert (await api.stats(ticket["queueId"]))["waiting"] == 1


async def test_only_the_tickets_visitor_and_tenant_reach_its_devices(api, stranger, ticket, told):
    neighbour = await api.join(ticket["queueId"])
    path = f"/tickets/{ticket['id']}/devices/a"
    assert (await api.put(path, json=phone(token="mine"))).status_code == 204
    for credential in (
        neighbour["ticketToken"],
        api.tenant.publishable_key,
        stranger.tenant.api_key,
    ):
        for method, body in (("PUT", phone()), ("DELETE", None)):
            reply = await api.request(method, path, json=body, headers=bearer(credential))
            assert reply.status_code in (401, 403, 404)
    assert await told(ticket, 1) == {"mine"}


async def test_position_is_pushed_once_at_each_milestone(api, dispatch, services, fcm):
    await save_credentials(api, "fcm")
    dispatch.start()
    queue_id = await api.create_queue(capacity=0)
    await api.join(queue_id, device=phone(token="front"))
    await fill(services, api, queue_id, 1001)
    ticket = await api.join(queue_id, subject="fan", device=phone(token="back"))
    assert ticket["position"] == 1003

    async def move_to(position):
        await api.change(queue_id, capacity=1003 - position)
        await eventually(lambda: is_at(position))

    async def is_at(position):
        return (await api.poll(ticket))["position"] == position

    await move_to(1001)
    await move_to(1000)
    await one_delivery(api, "delivered", ticketId=ticket["id"])
    # Falling behind a milestone and passing it again, or registering again, repeats nothing.
    favoured = await api.join(queue_id, priority=7)
    assert await is_at(1001)
    await api.join(queue_id, subject="fan", device=phone(token="back"))
    await api.delete(f"/tickets/{favoured['id']}")
    await move_to(51)
    await move_to(48)
    await deliveries(api, 2, "delivered", ticketId=ticket["id"])
    await move_to(1)
    await api.change(queue_id, capacity=1003)
    await deliveries(api, 3, "delivered", ticketId=ticket["id"])

    pushes = fcm.sent_to("back")
    assert [sent.data.get("position") for sent in pushes] == ["1000", "48", None]
    assert pushes[0].data["type"] == "position_changed"
    assert pushes[0].body == "Final: you are number 1,000 in line."
    assert pushes[0].payload["android"]["priority"] == "normal"
    assert [sent.data["type"] for sent in fcm.sent_to("front")] == ["admitted"]


async def test_a_milestone_of_someone_already_admitted_is_skipped(api, dispatch, services, fcm):
    await save_credentials(api, "fcm")
    queue_id = await api.create_queue(capacity=0)
    await fill(services, api, queue_id, 50)
    ticket = await api.join(queue_id, device=phone())
    await api.change(queue_id, capacity=1)
    await one_delivery(api, "pending")
    await api.change(queue_id, capacity=51)
    await api.until_status(ticket, "admitted")
    dispatch.start()
    assert (await one_delivery(api, "skipped"))["eventType"] == "position.reached"
    await one_delivery(api, "delivered")
    assert [sent.data["type"] for sent in fcm.received] == ["admitted"]


async def test_a_milestone_that_the_next_has_overtaken_is_skipped(api, dispatch, services, fcm):
    await save_credentials(api, "fcm")
    queue_id = await api.create_queue(capacity=0)
    await fill(services, api, queue_id, 1000)
    await api.join(queue_id, device=phone())
    for count, capacity in enumerate((1, 960), 1):
        await api.change(queue_id, capacity=capacity)
        await deliveries(api, count, "pending")
    dispatch.start()
    assert "later milestone" in (await one_delivery(api, "skipped"))["lastError"]
    await one_delivery(api, "delivered")
    assert [sent.data["position"] for sent in fcm.received] == ["41"]


async def test_only_a_live_device_on_a_configured_channel_holds_a_place(api, dispatch, fcm):
    await save_credentials(api, "fcm")
    fcm.answer("dead", fcm_error(404, "NOT_FOUND", "UNREGISTERED"))
    dispatch.start()
    queue_id = await api.create_queue(capacity=0, abandon_after_seconds=1)
    *_, alive, dead, unconfigured = [
        await api.join(queue_id, device=device)
        for device in (*[phone()] * 50, phone(token="dead"), phone("apns"))
    ]
    assert (await api.until_status(unconfigured, "expired"))["reason"] == "abandoned"
    assert body_of(await api.get(f"/tickets/{dead['id']}"))["position"] == 51

    # One admission brings a milestone, whose push finds the dead device.
    await api.change(queue_id, capacity=1)
    assert (await api.until_status(dead, "expired"))["reason"] == "abandoned"
    assert body_of(await api.get(f"/tickets/{alive['id']}"))["position"] == 49

    assert (await api.delete("/push/fcm")).status_code == 204
    assert (await api.until_status(alive, "expired"))["reason"] == "abandoned"
