"""What every channel must do."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.providers import apns_credentials, fcm_credentials
from support.receiver import DROP, HANG, Reply
from tests.dispatchers.pushes import mail_channel, push_to, web_push_channel
from tests.support.api import eventually
from waiting_room.dispatchers.channel import Channel, Verdict, retry_after_seconds
from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.channels.apns import ApnsChannel, ApnsCredentials
from waiting_room.dispatchers.channels.fcm import FcmChannel, FcmCredentials
from waiting_room.dispatchers.channels.webhook import WebhookCall, WebhookChannel
from waiting_room.dispatchers.settings import DispatchSettings
from waiting_room.errors import SetupError

SECRET = "whsec_" + "a" * 32


@pytest.mark.parametrize("name", ChannelName)
async def test_the_worst_case_of_every_channel_is_below_the_lease(
    name, fcm, apns, receiver, smtp, push_service
):
    """A provider that never answers ends the attempt at its timeout, and nothing is sent later."""
    defaults = DispatchSettings(**fcm.settings, **apns.settings)
    match name:
        case ChannelName.FCM:
            channel = FcmChannel(FcmCredentials.model_validate(fcm_credentials()), defaults)
            server, message = fcm, push_to("ab")
        case ChannelName.APNS:
            channel = ApnsChannel(ApnsCredentials.model_validate(apns_credentials()), defaults)
            server, message = apns, push_to("ab")
        case ChannelName.WEBPUSH:
            channel, token = web_push_channel(push_service)
            server, message = push_service, push_to(token)
        case ChannelName.EMAIL:
            channel, server, message = mail_channel(smtp), smtp, push_to("ana@fans.example")
        case ChannelName.WEBHOOK:
            channel = WebhookChannel(["127.0.0.1"], defaults.dispatch_timeout_seconds)
            server, message = receiver, WebhookCall(receiver.url, [SECRET], "e1", b"{}")
    assert type(channel).attempt is Channel.attempt
    assert channel.timeout_seconds < defaults.dispatch_lease_seconds / 2

    assert (await channel.attempt(message)).verdict is Verdict.DELIVERED
    fcm.answer("ab", HANG), apns.answer("ab", HANG), receiver.answer(HANG)
    smtp.replies.append(HANG), push_service.replies.append(HANG)
    channel.timeout_seconds = 0.5
    async with asyncio.timeout(defaults.dispatch_timeout_seconds - 1):
        outcome = await channel.attempt(message)
    assert outcome.verdict is Verdict.TRANSIENT
    assert "0.5 s" in outcome.detail
    await channel.close()
    assert len(server.received) <= 2


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"dispatch_lease_seconds": 10}, "DISPATCH_LEASE_SECONDS"),
        ({"fcm_url": "http://127.0.0.1:1/v1"}, "FCM_URL"),
        ({"apns_url": "http://127.0.0.1:1"}, "APNS_URL"),
        ({"apns_ca_file": "no-such-file.pem"}, "APNS_CA_FILE"),
        ({"dispatch_lanes": "urgent,fast"}, "DISPATCH_LANES"),
    ],
)
def test_a_bad_setting_is_named(flags, named):
    with pytest.raises(SetupError, match=f"WAITING_ROOM_{named}"):
        DispatchSettings.load(**flags)


async def test_each_answer_of_an_endpoint_is_classified(receiver):
    answers = [
        (Reply(204), Verdict.DELIVERED, 0),
        (Reply(200, b"x" * 1_000_000), Verdict.DELIVERED, 0),
        (Reply(302, headers={"Location": receiver.url}), Verdict.TRANSIENT, 0),
        *((Reply(status), Verdict.TRANSIENT, 0) for status in (400, 401, 403, 404, 405, 413, 422)),
        (Reply(404, headers={"Retry-After": "7"}), Verdict.TRANSIENT, 7),
        (Reply(410), Verdict.GONE, 0),
        (Reply(429, headers={"Retry-After": "90"}), Verdict.TRANSIENT, 90),
        (Reply(503, headers={"Retry-After": "soon"}), Verdict.TRANSIENT, 0),
        (DROP, Verdict.TRANSIENT, 0),
    ]
    channel = WebhookChannel(["127.0.0.1"], 10)
    for reply, verdict, pause in answers:
        receiver.answer(reply)
        outcome = await channel.attempt(WebhookCall(receiver.url, [SECRET], "e1", b"{}"))
        assert (outcome.verdict, outcome.retry_after_seconds) == (verdict, pause), reply
    await channel.close()
    assert len(receiver.received) == len(answers)


async def test_calls_to_an_endpoint_reuse_their_connections(receiver):
    channel, call = WebhookChannel(["127.0.0.1"], 30), WebhookCall(receiver.url, [SECRET], "e", b"")
    for _ in range(3):
        await asyncio.gather(*(channel.attempt(call) for _ in range(4)))
    assert len(receiver.received) == 12
    await eventually(lambda: len(receiver.transports) == 4)
    await channel.close()
    await eventually(lambda: not receiver.transports)


async def test_an_endpoint_that_is_no_longer_allowed_is_not_called(receiver):
    outcome = await WebhookChannel([], 10).attempt(WebhookCall(receiver.url, [SECRET], "e1", b"{}"))
    assert outcome.verdict is Verdict.REFUSED
    assert not receiver.received


def test_retry_after_may_be_a_date():
    moment = datetime.now(UTC) + timedelta(seconds=300)
    assert 200 < retry_after_seconds(format_datetime(moment, usegmt=True)) <= 300
    assert retry_after_seconds("Wed, 21 Oct 2015 07:28:00 GMT") == 0


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.text(min_size=1), st.text(min_size=1), st.integers(1, 400), st.integers(1, 400))
def test_any_text_is_shortened_to_fit_and_keeps_its_beginning(title, body, titles, bodies):
    push = push_to("ab", title=title * titles, body=body * bodies)
    short = push.shortened_to(1000)
    assert short.size_bytes() <= 1000
    assert short.data == push.data
    assert push.title.startswith(short.title.removesuffix("…"))
    assert push.body.startswith(short.body.removesuffix("…"))
    assert (short == push) == (push.size_bytes() <= 1000)
