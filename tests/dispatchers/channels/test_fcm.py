import asyncio
import json
import time

import pytest

from support.providers import GO_AWAY, RESET, Http2Front, fcm_credentials, fcm_error
from support.receiver import DROP, HANG, Reply
from tests.dispatchers.pushes import push_to
from tests.support.api import eventually
from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.channels import fcm as fcm_module
from waiting_room.dispatchers.channels.fcm import FcmChannel, FcmCredentials
from waiting_room.dispatchers.settings import DispatchSettings

CREDENTIALS = FcmCredentials.model_validate(fcm_credentials())


@pytest.fixture
async def channel(fcm):
    channel = FcmChannel(CREDENTIALS, DispatchSettings(**fcm.settings))
    yield channel
    await channel.close()


async def test_an_urgent_push_is_a_high_priority_alert_that_expires(fcm, channel):
    began = time.time()
    push = push_to("phone", android_channel_id="turns")
    assert (await channel.attempt(push)).verdict is Verdict.DELIVERED
    (sent,) = fcm.received
    assert (sent.token, sent.title, sent.data) == ("phone", push.title, push.data)
    android, apple = sent.payload["android"], sent.payload["apns"]
    assert android["priority"] == "high"
    assert 599 - (time.time() - began) <= int(android["ttl"].removesuffix("s")) <= 600
    assert android["notification"]["channel_id"] == "turns"
    assert apple["payload"]["aps"]["interruption-level"] == "time-sensitive"
    assert apple["headers"]["apns-expiration"] == str(int(push.expires_at.timestamp()))


async def test_each_answer_is_classified_and_never_repeated_by_the_library(fcm, channel):
    later = {"Retry-After": "120"}
    answers = [
        (fcm_error(404, "NOT_FOUND", "UNREGISTERED"), Verdict.GONE, 0),
        (fcm_error(404, "NOT_FOUND"), Verdict.REFUSED, 0),
        (fcm_error(400, "INVALID_ARGUMENT", "INVALID_ARGUMENT"), Verdict.REFUSED, 0),
        (fcm_error(403, "PERMISSION_DENIED", "SENDER_ID_MISMATCH"), Verdict.REFUSED, 0),
        (fcm_error(403, "PERMISSION_DENIED"), Verdict.REFUSED, 0),
        (fcm_error(429, "RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED"), Verdict.TRANSIENT, 60),
        (fcm_error(429, "RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", later), Verdict.TRANSIENT, 120),
        (fcm_error(503, "UNAVAILABLE", "UNAVAILABLE", later), Verdict.TRANSIENT, 120),
        (fcm_error(500, "INTERNAL", "INTERNAL"), Verdict.TRANSIENT, 0),
        (fcm_error(504, "DEADLINE_EXCEEDED"), Verdict.TRANSIENT, 0),
        (Reply(502, b"<html>Bad gateway</html>"), Verdict.TRANSIENT, 0),
        (Reply(200, b"not JSON"), Verdict.TRANSIENT, 0),
        (DROP, Verdict.TRANSIENT, 0),
    ]
    for count, (reply, verdict, pause) in enumerate(answers, 1):
        fcm.answer("phone", reply)
        outcome = await channel.attempt(push_to("phone"))
        assert (outcome.verdict, outcome.retry_after_seconds) == (verdict, pause), reply
        assert len(fcm.received) == count


async def test_apples_refusal_of_the_projects_key_is_permanent(fcm, channel):
    fcm.answer("phone", *[fcm_error(401, "UNAUTHENTICATED", "THIRD_PARTY_AUTH_ERROR")] * 3)
    outcome = await channel.attempt(push_to("phone"))
    assert outcome.verdict is Verdict.REFUSED
    assert "APNs key" in outcome.detail
    assert fcm.sign_ins == 1


async def test_a_rejected_access_token_is_replaced(fcm, channel, monkeypatch):
    monkeypatch.setattr(fcm_module, "SIGN_IN_PAUSE_SECONDS", 0)
    fcm.answer("phone", *[fcm_error(401, "UNAUTHENTICATED")] * 3)
    assert (await channel.attempt(push_to("phone"))).verdict is Verdict.TRANSIENT
    assert (await channel.attempt(push_to("phone"))).verdict is Verdict.DELIVERED
    assert fcm.received[-1].headers["authorization"] == "Bearer access-2"


async def test_a_burst_signs_in_once_and_one_bad_device_fails_alone(fcm, channel):
    fcm.answer("phone-7", fcm_error(400, "INVALID_ARGUMENT"))
    outcomes = await asyncio.gather(*(channel.attempt(push_to(f"phone-{n}")) for n in range(30)))
    failed = [n for n, outcome in enumerate(outcomes) if outcome.verdict is not Verdict.DELIVERED]
    assert (failed, fcm.sign_ins) == ([7], 1)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (Reply(400, json.dumps({"error": "invalid_grant"}).encode()), Verdict.REFUSED),
        (Reply(502, b"<html>Bad gateway</html>"), Verdict.TRANSIENT),
        (DROP, Verdict.TRANSIENT),
    ],
)
async def test_a_refused_sign_in_is_told_from_an_outage(fcm, channel, reply, verdict):
    fcm.sign_in_replies.append(reply)
    assert (await channel.attempt(push_to("phone"))).verdict is verdict
    assert not fcm.received


async def test_a_hanging_sign_in_ends_with_the_attempt_and_leaves_the_loop_free(fcm, channel):
    fcm.sign_in_replies.append(HANG)
    attempt = asyncio.create_task(channel.attempt(push_to("phone")))
    while not fcm.sign_ins:  # the server shares this loop, so a blocked loop never gets here
        await asyncio.sleep(0.01)
    assert not attempt.done()
    fcm.stop()
    assert (await attempt).verdict is Verdict.TRANSIENT


async def test_bursts_over_plain_http_keep_their_connections(fcm, channel):
    for _ in range(2):
        await asyncio.gather(*(channel.attempt(push_to("ab")) for _ in range(30)))
    assert len(fcm.received) == 60
    assert 30 <= len(fcm.transports) <= 31  # one more has signed in


@pytest.fixture
async def over_http2(fcm, monkeypatch):
    async with Http2Front(fcm) as front:
        monkeypatch.setenv("SSL_CERT_FILE", str(front.ca_file))
        settings = fcm.settings | {"fcm_url": front.url, "dispatch_timeout_seconds": 1}
        channel = FcmChannel(CREDENTIALS, DispatchSettings(**settings))
        await until_delivered(channel)
        yield front, channel
        await channel.close()


async def until_delivered(channel):
    async def is_delivered():
        return (await channel.attempt(push_to("ok"))).verdict is Verdict.DELIVERED

    await eventually(is_delivered)


async def test_over_http2_each_broken_exchange_is_transient_and_sent_once(fcm, over_http2):
    _, channel = over_http2
    for silence in (DROP, RESET, GO_AWAY):
        fcm.answer(silence, silence)
        assert (await channel.attempt(push_to(silence))).verdict is Verdict.TRANSIENT
        await until_delivered(channel)
        assert len(fcm.sent_to(silence)) == 1


async def test_an_http2_connection_that_falls_silent_is_replaced(over_http2):
    front, channel = over_http2
    front.connections[-1].transport.pause_reading()

    async def attempt_after(seconds):
        await asyncio.sleep(seconds)
        return (await channel.attempt(push_to("ab"))).verdict

    first, *later = await asyncio.gather(*(attempt_after(n / 10) for n in range(5)))
    assert first is Verdict.TRANSIENT and Verdict.REFUSED not in later
    await until_delivered(channel)
    assert len(front.connections) > 1


async def test_an_oversized_text_is_shortened(fcm, channel):
    outcome = await channel.attempt(push_to("phone", body="🎟️" * 5000))
    assert outcome.verdict is Verdict.DELIVERED
    assert fcm.received[0].body.endswith("…")
