import asyncio
import gc
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from support.providers import GO_AWAY, RESET, apns_credentials, apns_error, pem
from support.receiver import DROP, HANG, Reply
from tests.dispatchers.pushes import push_to
from tests.support.api import eventually
from waiting_room.dispatchers.channel import Verdict
from waiting_room.dispatchers.channels.apns import ApnsChannel, ApnsCredentials
from waiting_room.dispatchers.settings import DispatchSettings

PHONE = "ab" * 32


@pytest.fixture
async def open_channel(apns):
    opened, crashes = [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: crashes.append(context))

    def open_channel(credentials=None, **settings):
        parsed = ApnsCredentials.model_validate(credentials or apns_credentials())
        opened.append(ApnsChannel(parsed, DispatchSettings(**apns.settings | settings)))
        return opened[-1]

    yield open_channel
    for channel in opened:
        await channel.close()
    await asyncio.sleep(0.01)
    gc.collect(1)
    assert not crashes


async def test_an_urgent_push_is_time_sensitive_and_expires(apns, open_channel):
    push = push_to(PHONE)
    assert (await open_channel().attempt(push)).verdict is Verdict.DELIVERED
    (sent,) = apns.received
    assert (sent.token, sent.title, sent.data) == (PHONE, push.title, push.data)
    assert sent.payload["aps"]["interruption-level"] == "time-sensitive"
    assert sent.headers["apns-id"] == push.id
    assert sent.headers["apns-topic"] == "com.example.tickets"
    assert (sent.headers["apns-push-type"], sent.headers["apns-priority"]) == ("alert", "10")
    assert abs(int(sent.headers["apns-expiration"]) - push.expires_at.timestamp()) < 30


async def test_each_answer_is_classified_and_never_repeated(apns, open_channel):
    answers = [
        (apns_error(410, "Unregistered", timestamp=1_700_000_000_000), Verdict.GONE),
        (apns_error(410, "ExpiredToken"), Verdict.GONE),
        (apns_error(400, "BadDeviceToken"), Verdict.REFUSED),
        (apns_error(400, "DeviceTokenNotForTopic"), Verdict.REFUSED),
        (apns_error(400, "BadCollapseId"), Verdict.REFUSED),
        (apns_error(400, "IdleTimeout"), Verdict.TRANSIENT),
        (apns_error(403, "InvalidProviderToken"), Verdict.REFUSED),
        (apns_error(403, "ExpiredProviderToken"), Verdict.TRANSIENT),
        (apns_error(404, "BadPath"), Verdict.REFUSED),
        (apns_error(405, "MethodNotAllowed"), Verdict.REFUSED),
        (apns_error(413, "PayloadTooLarge"), Verdict.REFUSED),
        (apns_error(429, "TooManyRequests"), Verdict.TRANSIENT),
        (apns_error(500, "InternalServerError"), Verdict.TRANSIENT),
        (apns_error(503, "Shutdown"), Verdict.TRANSIENT),
        (GO_AWAY, Verdict.TRANSIENT),
        (DROP, Verdict.TRANSIENT),
        (RESET, Verdict.TRANSIENT),
        (Reply(502, b"<html>"), Verdict.TRANSIENT),
        (Reply(200), Verdict.DELIVERED),
    ]
    channel = open_channel()
    for count, (reply, verdict) in enumerate(answers, 1):
        apns.answer(PHONE, reply)
        assert (await channel.attempt(push_to(PHONE))).verdict is verdict, reply
        assert len(apns.received) == count
    # Several connections were made, but only the expired token was replaced.
    assert len(apns.provider_tokens) == 2 < len(apns.connections)


async def test_a_dead_device_comes_with_the_time_of_its_death(apns, open_channel):
    apns.answer(PHONE, apns_error(410, "Unregistered", timestamp=1_700_000_000_000))
    outcome = await open_channel().attempt(push_to(PHONE))
    assert outcome.gone_since == datetime.fromtimestamp(1_700_000_000, UTC)


async def test_only_an_admission_is_retried_soon_after_an_outage(apns, open_channel):
    apns.answer(PHONE, *[apns_error(503, "ServiceUnavailable")] * 2)
    channel = open_channel()
    assert (await channel.attempt(push_to(PHONE))).retry_after_seconds == 0
    assert (await channel.attempt(push_to(PHONE, urgent=False))).retry_after_seconds == 900


async def test_a_send_that_gets_no_answer_strands_no_other(apns, open_channel):
    """It holds the new connection's only stream."""
    apns.answer(PHONE, HANG)
    channel = open_channel()
    hanging = asyncio.create_task(channel.attempt(push_to(PHONE)))
    await eventually(lambda: apns.received)
    waiting = asyncio.create_task(channel.attempt(push_to("cd")))
    await asyncio.sleep(0)
    hanging.cancel()  # as its deadline would
    assert (await waiting).verdict is Verdict.DELIVERED
    assert [each.token for each in apns.received] == [PHONE, "cd"]
    assert len(apns.connections) == 2


async def send_all(channel, tokens):
    outcomes = await asyncio.gather(*(channel.attempt(push_to(token)) for token in tokens))
    return [outcome.verdict for outcome in outcomes]


async def test_a_new_connection_carries_one_push_and_then_many(apns, open_channel):
    tokens = [f"{n:04x}" for n in range(200)]
    assert await send_all(open_channel(), tokens) == [Verdict.DELIVERED] * 200
    assert [each.token for each in apns.received] == tokens
    assert (len(apns.connections), apns.refused_streams) == (1, 0)
    assert apns.peak_streams > 10


@pytest.mark.parametrize("is_announced", [True, False])
async def test_pushes_that_meet_a_fallen_limit_arrive_once(apns, open_channel, is_announced):
    channel, tokens = open_channel(), [f"{n:04x}" for n in range(200)]
    await channel.attempt(push_to(PHONE))
    apns.announces_changes = is_announced
    for token in (PHONE, *tokens[::5]):
        apns.answer(token, apns_error(400, "BadDeviceToken"))
    assert (await channel.attempt(push_to(PHONE))).verdict is Verdict.REFUSED

    assert await send_all(channel, tokens) == [Verdict.REFUSED, *[Verdict.DELIVERED] * 4] * 40
    assert sorted(each.token for each in apns.received[2:]) == tokens
    assert is_announced or apns.refused_streams > 0
    assert len(apns.connections) == 1


async def test_pushes_that_a_closing_connection_did_not_take_move_to_the_next(apns, open_channel):
    channel = open_channel()
    await channel.attempt(push_to(PHONE))
    apns.answer("00", GO_AWAY)
    verdicts = await send_all(channel, ["00", "01", "02"])
    assert verdicts == [Verdict.TRANSIENT, Verdict.DELIVERED, Verdict.DELIVERED]
    assert [each.token for each in apns.received] == [PHONE, "00", "01", "02"]


async def test_many_pushes_with_an_expired_token_renew_it_once(apns, open_channel):
    channel = open_channel()
    await channel.attempt(push_to(PHONE))
    apns.answer(PHONE, *[apns_error(403, "ExpiredProviderToken")] * 5)
    assert await send_all(channel, [PHONE] * 5) == [Verdict.TRANSIENT] * 5
    assert await send_all(channel, [PHONE] * 5) == [Verdict.DELIVERED] * 5
    assert len(apns.provider_tokens) == 2


async def test_a_burst_larger_than_the_http2_window_all_arrives(apns, open_channel):
    channel = open_channel()
    pushes = [push_to(f"{n:04x}", body="x" * (500 + n * 10)) for n in range(300)]
    outcomes = await asyncio.gather(*map(channel.attempt, pushes))
    assert {outcome.verdict for outcome in outcomes} == {Verdict.DELIVERED}
    assert len(apns.received) == 300


async def test_refusals_never_use_up_the_receive_window(apns, open_channel):
    # 64 KiB of error bodies would silence one connection for good.
    apns.answer(PHONE, *[apns_error(410, "Unregistered", timestamp=1_700_000_000_000)] * 1400)
    channel = open_channel()
    for _ in range(28):
        outcomes = await asyncio.gather(*(channel.attempt(push_to(PHONE)) for _ in range(50)))
        assert {outcome.verdict for outcome in outcomes} == {Verdict.GONE}


async def test_a_wrong_key_is_explained(open_channel):
    stranger = apns_credentials(key=pem(ec.generate_private_key(ec.SECP256R1())))
    outcome = await open_channel(stranger).attempt(push_to(PHONE))
    assert outcome.verdict is Verdict.REFUSED
    assert "keyId" in outcome.detail


async def test_a_token_cannot_change_the_path(apns, open_channel):
    assert (await open_channel().attempt(push_to("ab/../x"))).verdict is Verdict.REFUSED
    assert not apns.connections


async def test_an_untrusted_certificate_gets_nothing(apns, open_channel):
    outcome = await open_channel(apns_ca_file=None).attempt(push_to(PHONE))
    assert outcome.verdict is Verdict.TRANSIENT
    assert not apns.received


async def test_an_oversized_text_is_shortened_to_the_limit(apns, open_channel):
    outcome = await open_channel().attempt(push_to(PHONE, body='ž"' * 5000))
    assert outcome.verdict is Verdict.DELIVERED
    assert 4090 < apns.received[0].size <= 4096
