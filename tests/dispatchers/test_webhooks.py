"""From an event to a tenant's endpoint."""

import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from support.receiver import HANG, Reply
from tests.dispatchers.dispatching import add_webhook, admit_one, deliveries, fill, one_delivery
from tests.support.api import body_of, eventually, problem_of, seconds_at
from waiting_room.dispatchers.endpoints import MAX_ENDPOINTS
from waiting_room.dispatchers.rules import EventType


def is_signed_with(secret, request):
    try:
        Webhook(secret).verify(request.body, request.headers)
    except WebhookVerificationError:
        return False
    return True


async def test_every_type_of_event_arrives_signed_and_as_history_has_it(api, dispatch, receiver):
    webhook = await add_webhook(api, receiver, *EventType.__args__)
    dispatch.start()
    queue_id = await api.create_queue(session_ttl_seconds=1)
    await api.join(queue_id, subject="Zoë", metadata={"seat": "Č 7"})
    await api.release(done := await admit_one(api))
    waiting = await api.create_queue(capacity=0, ticket_ttl_seconds=1)
    await api.join(waiting)
    revoked = await api.join(await api.create_queue(capacity=0))
    await api.delete(f"/tickets/{revoked['id']}")

    await deliveries(api, 10, "delivered")
    queue_ids = (queue_id, done["queueId"], waiting, revoked["queueId"])
    history = {event["id"]: event for each in queue_ids for event in await api.events(each, 1)}
    assert {call.headers["webhook-id"]: call.json for call in receiver.received} == history
    assert {event["type"] for event in history.values()} == set(EventType.__args__)
    for call in receiver.received:
        assert is_signed_with(webhook["secret"], call)
        assert call.path == "/hooks"
        assert b"eyJ" not in call.body


async def test_an_endpoint_gets_only_its_types_and_its_tenants_events(
    api, stranger, dispatch, receiver
):
    webhook = await add_webhook(api, receiver, "ticket.admitted")
    dispatch.start()
    await stranger.events((await admit_one(stranger))["queueId"], 2)
    ticket = await admit_one(api)
    delivery = await one_delivery(api, "delivered")
    assert [call.json["data"]["ticketId"] for call in receiver.received] == [ticket["id"]]

    assert await stranger.all_of("/deliveries") == await stranger.all_of("/webhooks") == []
    assert await stranger.all_of("/deliveries", ticketId=ticket["id"]) == []
    for method, path in [
        ("POST", f"/deliveries/{delivery['id']}/retry"),
        ("POST", f"/webhooks/{webhook['id']}/rotate"),
        ("POST", f"/webhooks/{webhook['id']}/enable"),
        ("DELETE", f"/webhooks/{webhook['id']}"),
    ]:
        assert problem_of(await stranger.request(method, path)) == (404, "not_found")


async def test_secrets_rotate_with_overlap_and_are_never_read_back(api, dispatch, receiver):
    webhook = await add_webhook(api, receiver)
    secrets, signers = [webhook["secret"]], []
    dispatch.start()
    for rotation in ({}, {}, {"overlapSeconds": 0}):
        rotated = body_of(await api.post(f"/webhooks/{webhook['id']}/rotate", json=rotation))
        secrets.append(rotated["secret"])
        await one_delivery(api, "delivered", ticketId=(await admit_one(api))["id"])
        signers.append([is_signed_with(secret, receiver.received[-1]) for secret in secrets])
    assert signers == [[True] * 2, [True] * 3, [False] * 3 + [True]]

    stored = str([tuple(row) for row in await dispatch.sql("SELECT * FROM webhooks")])
    assert "whsec_" not in stored + (await api.get("/webhooks")).text


async def test_a_timeout_after_acceptance_is_retried_with_the_same_id(api, dispatch, receiver):
    await add_webhook(api, receiver)
    receiver.answer(HANG)
    dispatch.start(dispatch_timeout_seconds=1)
    await admit_one(api)
    delivery = await one_delivery(api, "delivered")
    first, *_, last = receiver.received
    assert first.headers["webhook-id"] == last.headers["webhook-id"] == delivery["eventId"]
    assert first.body == last.body
    assert first.headers["webhook-timestamp"] != last.headers["webhook-timestamp"]


async def test_a_receiver_that_was_down_gets_all_100_events_afterwards(
    api, dispatch, services, receiver
):
    await add_webhook(api, receiver, "ticket.joined")
    receiver.stop()
    queue_id = await api.create_queue(capacity=0)
    await fill(services, api, queue_id, 100)
    await deliveries(api, 100, "pending")
    dispatch.start(webhook_retry_seconds="0.5", webhook_max_attempts=1000)

    async def all_have_failed_once():
        return all(each["lastError"] for each in await deliveries(api, 100, "pending"))

    await eventually(all_have_failed_once)
    await receiver.start()
    await deliveries(api, 100, "delivered")
    history = await api.events(queue_id, 100)
    assert sorted(call.json["id"] for call in receiver.received) == [e["id"] for e in history]


async def test_a_receiver_that_answers_404_while_it_deploys_gets_the_event(api, dispatch, receiver):
    await add_webhook(api, receiver)
    receiver.answer(Reply(404), Reply(401), Reply(302, headers={"Location": "/maintenance"}))
    dispatch.start()
    await admit_one(api)
    assert (await one_delivery(api, "delivered"))["attempts"] == 4
    assert [call.path for call in receiver.received] == ["/hooks"] * 4


async def test_a_later_releases_channel_is_listed(api, dispatch, receiver):
    await add_webhook(api, receiver)
    dispatch.start()
    await admit_one(api)
    await one_delivery(api, "delivered")
    await dispatch.sql("UPDATE deliveries SET channel = 'sms' WHERE tenant_id = $1", api.tenant.id)
    assert (await one_delivery(api))["channel"] == "sms"


async def test_a_failure_is_recorded_once_and_can_be_retried_by_hand(api, dispatch, receiver):
    began = time.time()
    await add_webhook(api, receiver)
    receiver.answer(Reply(400))
    dispatch.start(webhook_max_attempts=1)
    await admit_one(api)
    failed = await one_delivery(api, "failed")
    assert failed["attempts"] == 1
    assert failed["lastError"].endswith("The endpoint answered 400.")
    assert began <= seconds_at(failed["finishedAt"]) <= time.time()
    assert failed["nextAttemptAt"] is None

    body_of(await api.post(f"/deliveries/{failed['id']}/retry"))
    delivered = await one_delivery(api, "delivered")
    assert (delivered["attempts"], delivered["lastError"]) == (2, None)
    assert body_of(await api.post(f"/deliveries/{failed['id']}/retry")) == delivered
    assert len(receiver.received) == 2


async def test_an_outage_is_retried_up_to_the_limit_which_a_retry_by_hand_renews(
    api, dispatch, receiver
):
    await add_webhook(api, receiver)
    receiver.usual = Reply(503)
    dispatch.start(webhook_max_attempts=3)
    await admit_one(api)
    failed = await one_delivery(api, "failed")
    assert failed["lastError"] == "Gave up after 3 tries. The endpoint answered 503."
    body_of(await api.post(f"/deliveries/{failed['id']}/retry"))
    assert (await one_delivery(api, "failed"))["attempts"] == len(receiver.received) == 6


async def test_retry_after_is_honoured(api, dispatch, receiver):
    await add_webhook(api, receiver)
    receiver.answer(Reply(429, headers={"Retry-After": "1"}))
    dispatch.start()
    await admit_one(api)
    await one_delivery(api, "delivered")
    first, second = receiver.received
    assert second.at - first.at >= 1


async def test_a_410_disables_the_endpoint_until_it_is_enabled(api, dispatch, receiver):
    began = time.time()
    webhook = await add_webhook(api, receiver)
    receiver.answer(Reply(410))
    dispatch.start()
    await admit_one(api)
    await one_delivery(api, "failed")
    (disabled,) = await api.all_of("/webhooks")
    assert began <= seconds_at(disabled["disabledAt"]) <= time.time()
    await api.events((await admit_one(api))["queueId"], 2)

    assert body_of(await api.post(f"/webhooks/{webhook['id']}/enable"))["disabledAt"] is None
    await admit_one(api)
    await one_delivery(api, "delivered")
    await deliveries(api, 2)


async def test_a_deleted_endpoint_gets_nothing(api, dispatch, receiver):
    webhook = await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    assert (await api.delete(f"/webhooks/{webhook['id']}")).status_code == 204
    dispatch.start()
    assert "deleted" in (await one_delivery(api, "skipped"))["lastError"]
    assert not receiver.received


async def test_a_bad_endpoint_is_named_and_not_saved(api, receiver):
    port, events = receiver.port, ["ticket.joined"]
    for field, body in [
        ("url", {"events": events}),
        ("url", {"url": f"127.0.0.1:{port}/hooks", "events": events}),
        ("url", {"url": f"ftp://127.0.0.1:{port}", "events": events}),
        ("url", {"url": f"http://me:secret@127.0.0.1:{port}", "events": events}),
        ("url", {"url": f"http://[::1]:{port}", "events": events}),
        ("url", {"url": f"{receiver.url}/{'a' * 2048}", "events": events}),
        ("events", {"url": receiver.url}),
        ("events", {"url": receiver.url, "events": []}),
        ("events.0", {"url": receiver.url, "events": ["device.registered"]}),
    ]:
        assert body_of(await api.post("/webhooks", json=body), 422)["errors"][0]["field"] == field
    assert await api.all_of("/webhooks") == []


async def test_endpoints_are_limited_and_listed_in_pages(api, dispatch, receiver):
    made = [(await add_webhook(api, receiver))["id"] for _ in range(MAX_ENDPOINTS)]
    reply = await api.post("/webhooks", json={"url": receiver.url, "events": ["ticket.joined"]})
    assert problem_of(reply) == (409, "too_many_webhooks")
    assert [each["id"] for each in await api.all_of("/webhooks", limit=20)] == made


@pytest.mark.parametrize("order", ["oldest", "newest"])
async def test_the_log_is_paged_across_statuses(api, dispatch, services, receiver, order):
    await add_webhook(api, receiver, "ticket.joined")
    await fill(services, api, await api.create_queue(capacity=0), 7)
    ids = sorted((each["id"] for each in await deliveries(api, 7)), reverse=order == "newest")
    await dispatch.sql("UPDATE deliveries SET status = 'failed' WHERE id % 2 = 0")
    assert [each["id"] for each in await api.all_of("/deliveries", limit=2, order=order)] == ids
