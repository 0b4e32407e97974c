"""From a transition in the queue to the provider."""

import json
import time
from datetime import datetime

import pytest

from support.providers import apns_credentials, apns_error, fcm_error
from support.receiver import HANG
from tests.dispatchers.dispatching import (
    admit_one,
    deliveries,
    one_delivery,
    phone,
    save_credentials,
)
from tests.support.api import bearer, body_of, eventually

DEAD = {
    "fcm": fcm_error(404, "NOT_FOUND", "UNREGISTERED"),
    "apns": apns_error(410, "Unregistered", timestamp=4_000_000_000_000),
}


@pytest.fixture(params=["fcm", "apns"])
def platform(request):
    return request.param


@pytest.fixture
async def provider(platform, fcm, apns, api, dispatch):
    await save_credentials(api, platform)
    return {"fcm": fcm, "apns": apns}[platform]


async def test_phones_with_no_socket_get_their_push_and_pass_access(api, dispatch, fcm, apns):
    await dispatch.serve()
    await save_credentials(api, "fcm", "apns")
    queue_id = await api.create_queue(name="Finale", claim_ttl_seconds=600)
    inside = await api.join(queue_id)
    android, iphone = phone("fcm", locale="hr-HR"), phone("apns", locale="de_AT")
    app_key = bearer(api.tenant.publishable_key)
    joined = await api.post(
        f"/queues/{queue_id}/tickets", json={"device": android}, headers=app_key
    )
    ticket = body_of(joined, 201)
    path, token = f"/tickets/{ticket['id']}/devices/ipad", bearer(ticket["ticketToken"])
    assert (await api.put(path, json=iphone, headers=token)).status_code == 204

    await api.release(inside)
    sent = await deliveries(api, 2, "delivered")
    (croatian,), (german,) = fcm.sent_to(android["token"]), apns.sent_to(iphone["token"])
    assert (croatian.title, german.title) == ("Vi ste na redu", "Sie sind an der Reihe")
    assert "Finale" in german.body
    assert german.payload["aps"]["interruption-level"] == "time-sensitive"
    assert croatian.payload["android"]["priority"] == "high"

    admitted = await api.poll(ticket)
    assert croatian.data == german.data
    assert german.data.pop("link").endswith(f"/wait/{queue_id}")
    assert german.data == {
        "eventId": sent[0]["eventId"],
        "type": "admitted",
        "ticketId": ticket["id"],
        "queueId": queue_id,
        "claimBy": admitted["claimBy"],
        "sessionExpiresAt": admitted["sessionExpiresAt"],
    }
    claim_by = datetime.fromisoformat(admitted["claimBy"]).timestamp()
    assert int(croatian.payload["apns"]["headers"]["apns-expiration"]) == int(claim_by)
    assert "eyJ" not in json.dumps([croatian.payload, german.payload])
    assert body_of(await api.access(admitted, queueId=queue_id))["ticketId"] == ticket["id"]


async def test_a_push_goes_out_while_a_socket_is_open(api, dispatch, fcm):
    await save_credentials(api, "fcm")
    dispatch.start()
    queue_id = await api.create_queue(mode="operator")
    ticket = await api.join(queue_id, device=phone())
    async with api.socket(ticket) as socket:
        await socket.until("state")
        body_of(await api.post(f"/queues/{queue_id}/call-next", json={"label": "Desk 3"}))
        await socket.until("admitted")
        await one_delivery(api, "delivered")
    assert "Desk 3" in fcm.received[0].body
    assert fcm.received[0].data["label"] == "Desk 3"


async def test_each_ending_is_pushed_unless_the_visitor_chose_it(api, dispatch, fcm):
    await save_credentials(api, "fcm")

    async def join(name, **settings):
        return await api.join(await api.create_queue(**settings), device=phone(token=name))

    await join("timed-out", session_ttl_seconds=1)
    await join("waited", capacity=0, ticket_ttl_seconds=1)
    left, revoked, sold_out = [await join(name, capacity=0) for name in ("left", "revoked", "sold")]
    await api.delete(f"/tickets/{left['id']}", headers=bearer(left["ticketToken"]))
    await api.delete(f"/tickets/{revoked['id']}")
    await api.post(f"/queues/{sold_out['queueId']}/close", json={"reason": "sold_out"})
    await api.release(await join("completed"))

    await deliveries(api, 6)
    dispatch.start()
    await deliveries(api, 4, "delivered")
    assert {p.token: (p.data["type"], p.data["reason"], p.title) for p in fcm.received} == {
        "timed-out": ("session_expired", "timeout", "Your time is up"),
        "waited": ("expired", "timeout", "You are no longer in line"),
        "revoked": ("cancelled", "revoked", "You are no longer in line"),
        "sold": ("cancelled", "sold_out", "Sold out"),
    }
    for stale in await deliveries(api, 2, "skipped"):
        assert stale["eventType"] == "ticket.admitted"
        assert stale["lastError"] == "The session had already ended."


async def test_a_tenants_text_and_link_are_used_and_shortened_to_fit(
    api, dispatch, platform, provider
):
    text = {"title": "Tocca a te", "body": "{queue} " + "è" * 5000}
    messages = {"link": "shop://match/{externalId}?t={type}", "texts": {"it": {"admitted": text}}}
    body_of(await api.put("/push/messages", json=messages))
    dispatch.start()
    queue_id = await api.create_queue(external_id="cup/7")
    await api.join(queue_id, device=phone(platform, locale="it_IT"))
    await one_delivery(api, "delivered")
    (sent,) = provider.received
    assert (sent.title, sent.data["link"]) == ("Tocca a te", "shop://match/cup%2F7?t=admitted")
    assert sent.body.startswith("Final èè") and sent.body.endswith("…")


async def test_without_credentials_a_push_is_skipped_and_can_be_sent_later(api, dispatch, fcm):
    dispatch.start()
    await admit_one(api, device=phone())
    skipped = await one_delivery(api, "skipped")
    assert "PUT /push/fcm" in skipped["lastError"]
    await save_credentials(api, "fcm")
    body_of(await api.post(f"/deliveries/{skipped['id']}/retry"))
    await one_delivery(api, "delivered")
    assert len(fcm.received) == 1


async def test_each_tenant_sends_with_its_own_current_credentials(api, stranger, dispatch, apns):
    dispatch.start()
    saved = [(api, "com.one"), (stranger, "com.other"), (api, "com.renamed")]
    for tenant, topic in saved:
        body_of(await tenant.put("/push/apns", json=apns_credentials(topic=topic)))
        ticket = await admit_one(tenant, device=phone("apns"))
        await one_delivery(tenant, "delivered", ticketId=ticket["id"])
    assert [sent.headers["apns-topic"] for sent in apns.received] == [topic for _, topic in saved]


async def test_a_dead_device_is_forgotten_and_fails_alone(api, dispatch, platform, provider):
    dead, alive = phone(platform), phone(platform)
    provider.answer(dead["token"], DEAD[platform])
    queue_id = await api.create_queue(capacity=0)
    for device in (dead, alive):
        ticket = await api.join(queue_id, subject="fan", device=device)
    dispatch.start()
    await api.change(queue_id, capacity=1)
    failed = await one_delivery(api, "failed")
    assert failed["attempts"] == 1
    assert "removed" in failed["lastError"]
    await one_delivery(api, "delivered")

    await api.delete(f"/tickets/{ticket['id']}")
    await deliveries(api, 2, "delivered")
    await deliveries(api, 3)
    assert len(provider.sent_to(dead["token"])) == 1


async def test_a_dead_device_of_an_ended_ticket_is_forgotten_too(api, dispatch, fcm):
    await save_credentials(api, "fcm")
    fcm.answer("dead", DEAD["fcm"])
    ticket = await api.join(await api.create_queue(capacity=0), device=phone(token="dead"))
    await api.delete(f"/tickets/{ticket['id']}")
    dispatch.start()
    await one_delivery(api, "failed")

    async def is_forgotten():
        return not await dispatch.sql("SELECT FROM devices WHERE ticket_id = $1", ticket["id"])

    await eventually(is_forgotten)


async def test_a_token_registered_after_apple_saw_it_die_is_kept(api, dispatch, apns):
    await save_credentials(api, "apns")
    device, an_hour_ago_ms = phone("apns"), int(time.time() - 3600) * 1000
    apns.answer(device["token"], apns_error(410, "Unregistered", timestamp=an_hour_ago_ms))
    dispatch.start()
    ticket = await admit_one(api, device=device)
    await one_delivery(api, "failed")
    await api.delete(f"/tickets/{ticket['id']}")
    assert (await one_delivery(api, "delivered"))["eventType"] == "ticket.cancelled"


async def test_a_push_that_times_out_is_sent_again_with_the_same_ids(
    api, dispatch, platform, provider
):
    device = phone(platform)
    provider.answer(device["token"], HANG)
    dispatch.start(dispatch_timeout_seconds=1)
    await admit_one(api, device=device)
    delivery = await one_delivery(api, "delivered")
    assert delivery["attempts"] >= len(provider.received) >= 2
    ids = {(sent.data["eventId"], sent.headers.get("apns-id")) for sent in provider.received}
    assert [event_id for event_id, _ in ids] == [delivery["eventId"]]


async def test_news_that_is_a_day_old_is_skipped(api, dispatch, fcm):
    await save_credentials(api, "fcm")
    ticket = await api.join(await api.create_queue(capacity=0), device=phone())
    await api.delete(f"/tickets/{ticket['id']}")
    await one_delivery(api, "pending")
    await dispatch.sql(
        "UPDATE events SET at = at - interval '25 hours' WHERE ticket_id = $1", ticket["id"]
    )
    dispatch.start()
    assert "too old" in (await one_delivery(api, "skipped"))["lastError"]


async def test_credentials_sealed_with_a_lost_secret_fail_with_advice(api, dispatch, fcm):
    await save_credentials(api, "fcm")
    await dispatch.sql(
        "UPDATE push_accounts SET sealed = 'v1.00000000.' || split_part(sealed, '.', 3)"
    )
    dispatch.start()
    await admit_one(api, device=phone())
    assert "cannot be decrypted" in (await one_delivery(api, "failed"))["lastError"]
    assert not fcm.sign_ins
