"""Web Push, against a push service on loopback."""

import pytest
from pydantic import ValidationError

from support.receiver import DROP, Reply
from tests.dispatchers.pushes import LOOPBACK, push_to, web_push_channel
from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.channels.webpush import WebPushCredentials
from waiting_room.dispatchers.devices import Device
from waiting_room.errors import InvalidRequest
from waiting_room.settings import Settings

PUBLIC_ONLY = Settings(allow_private_targets=[])


async def send(push_service, *pushes, service=LOOPBACK, **account):
    channel, token = web_push_channel(push_service, service, **account)
    try:
        return [await channel.attempt(push_to(token, **changes)) for changes in pushes or [{}]]
    finally:
        await channel.close()


@pytest.mark.parametrize("contact", ["mailto:it@shop.example", "https://shop.example/contact"])
async def test_the_browser_decrypts_what_the_tenant_signed(push_service, contact):
    ending = {"urgent": False, "data": {"type": "expired"}}
    await send(push_service, {"title": "Žurite", "language": "hr"}, ending, contact=contact)
    turn, later = push_service.received
    alert = {"title": "Žurite", "body": "Go ahead.", "lang": "hr"}
    assert turn.json == alert | {"data": {"type": "admitted"}}
    assert (turn.claims["sub"], turn.claims["aud"]) == (contact, push_service.url)
    assert 570 < int(turn.headers["ttl"]) <= 600
    assert (turn.headers["urgency"], later.headers["urgency"]) == ("high", "normal")
    assert turn.headers["topic"] == later.headers["topic"]


async def test_a_long_text_is_cut_to_fit_one_record(push_service):
    await send(push_service, {"body": '🎫"' * 3000})
    (sent,) = push_service.received
    assert 3800 < len(sent.text.encode()) <= 3993
    assert sent.json["body"].endswith("…")


@pytest.mark.parametrize(
    ("reply", "verdict", "pause"),
    [
        (Reply(404), Verdict.GONE, 0),
        (Reply(410), Verdict.GONE, 0),
        (Reply(403), Verdict.REFUSED, 0),
        (Reply(413), Verdict.REFUSED, 0),
        (Reply(307, headers={"Location": "/elsewhere"}), Verdict.REFUSED, 0),
        (Reply(429, headers={"Retry-After": 7}), Verdict.TRANSIENT, 7),
        (Reply(503), Verdict.TRANSIENT, 0),
        (DROP, Verdict.TRANSIENT, 0),
    ],
)
async def test_what_each_answer_means(push_service, reply, verdict, pause):
    push_service.replies.append(reply)
    (outcome,) = await send(push_service)
    assert (outcome.verdict, outcome.retry_after_seconds) == (verdict, pause)
    assert "http" not in outcome.detail


async def test_a_host_that_is_no_longer_listed_gets_nothing(push_service):
    (outcome,) = await send(push_service, service=PUBLIC_ONLY)
    assert (outcome.verdict, push_service.received) == (Verdict.REFUSED, [])


@pytest.mark.parametrize(
    ("endpoint", "is_taken"),
    [
        ("https://fcm.googleapis.com/fcm/send/a", True),
        ("https://updates.push.services.mozilla.com/wpush/v2/a", True),
        ("https://wns2-par02p.notify.windows.com/w/?token=a", True),
        ("https://web.push.apple.com/a", True),
        ("http://fcm.googleapis.com/a", False),
        ("https://fcm.googleapis.com:8443/a", False),
        ("https://fcm.googleapis.com.shop.example/a", False),
        ("https://fcm.googleapis.com@shop.example/a", False),
        ("https://shop.example/.push.apple.com", False),
        ("https://127.0.0.1/a", False),
        ("fcm.googleapis.com", False),
    ],
)
async def test_an_endpoint_must_be_at_a_push_service(push_service, endpoint, is_taken):
    """Checking a device looks up no name and sends nothing."""
    device = Device(**push_service.subscribe("", token=endpoint))
    if is_taken:
        assert device.checked(PUBLIC_ONLY).token.endswith(f" {endpoint}")
    else:
        with pytest.raises(InvalidRequest, match="token: "):
            device.checked(PUBLIC_ONLY)


async def test_bad_keys_are_named(push_service):
    device = push_service.subscribe("")
    for name, value in [("p256dh", "BA" + "A" * 85), ("p256dh", "é"), ("auth", "c2hvcnQ")]:
        with pytest.raises(ValidationError, match=f"keys.{name}"):
            Device(**device | {"keys": device["keys"] | {name: value}})
    with pytest.raises(InvalidRequest, match="needs the subscription's `keys`"):
        Device(**device | {"keys": None}).checked(LOOPBACK)


@pytest.mark.parametrize(
    "contact",
    ["it@shop.example", "mailto:it@localhost", "http://shop.example", "https://a b.example"],
)
def test_a_contact_that_apple_would_refuse_is_refused_here(contact):
    with pytest.raises(ValidationError, match="must be public"):
        WebPushCredentials(contact=contact)
