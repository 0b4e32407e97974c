"""`push:test` and `deliveries:…`."""

import json
import time

import pytest

from support.providers import apns_error, fcm_error
from support.receiver import Reply
from tests.dispatchers.dispatching import (
    add_webhook,
    admit_one,
    deliveries,
    one_delivery,
    save_credentials,
)
from tests.support.api import eventually
from tests.support.commands import json_of, refusal_of


@pytest.fixture
async def failed(api, stranger, dispatch, receiver):
    """The ids of two failed deliveries of one tenant, and then of one of another."""
    receiver.answer(*[Reply(400)] * 3)
    dispatch.start(webhook_max_attempts=1)
    ids = []
    for tenant, count in ((api, 2), (stranger, 1)):
        await add_webhook(tenant, receiver)
        for _ in range(count):
            await admit_one(tenant)
        ids += [each["id"] for each in await deliveries(tenant, count, "failed")]
    return ids


@pytest.mark.parametrize(
    ("platform", "refusal", "advice"),
    [
        ("fcm", fcm_error(403, "PERMISSION_DENIED", "SENDER_ID_MISMATCH"), "another Firebase"),
        ("apns", apns_error(400, "BadDeviceToken"), "Check `sandbox`"),
    ],
)
async def test_push_test_sends_one_message_and_explains_the_answer(
    api, dispatch, fcm, apns, platform, refusal, advice
):
    provider = {"fcm": fcm, "apns": apns}[platform]
    words = ("push:test", api.tenant.name, platform, " ab12\n", "--locale", "hr")
    assert f"PUT /push/{platform}" in await dispatch.command(*words, using=refusal_of)

    await save_credentials(api, platform)
    assert (await dispatch.command(*words, using=json_of))["accepted"]
    (sent,) = provider.sent_to("ab12")
    assert (sent.title, sent.data) == ("Vi ste na redu", {"type": "test"})

    provider.answer("ab12", refusal)
    refused = await dispatch.command(*words)
    assert refused.exit_code == 1
    assert advice in refused.stdout and "would not be retried" in refused.stdout


async def test_list_shows_the_newest_first(api, dispatch, failed):
    async def listed(*options):
        found = await dispatch.command("deliveries:list", *options, using=json_of)
        return [each["id"] for each in found]

    assert await listed("--limit", 2) == [failed[2], failed[1]]
    assert await listed("--tenant", api.tenant.name) == [failed[1], failed[0]]
    assert await listed("--status", "pending") == []
    assert await listed("--ticket", (await deliveries(api, 2))[0]["ticketId"]) == [failed[0]]
    assert "The endpoint answered 400." in (await dispatch.command("deliveries:list")).stdout


async def test_retry_takes_one_or_a_tenants_or_all(api, stranger, dispatch, failed):
    assert (await dispatch.command("deliveries:retry", failed[0], using=json_of))["id"] == failed[0]
    await one_delivery(api, "delivered")
    every = ("deliveries:retry", "--all")
    assert await dispatch.command(*every, "--tenant", api.tenant.id, using=json_of) == {
        "retried": 1
    }
    await deliveries(api, 2, "delivered")
    await one_delivery(stranger, "failed")
    assert await dispatch.command(*every, using=json_of) == {"retried": 1}
    await one_delivery(stranger, "delivered")


async def test_flush_asks_first_and_deletes_only_what_was_named(api, stranger, dispatch, failed):
    await admit_one(api)
    await one_delivery(api, "delivered")
    assert (await dispatch.command("deliveries:flush", stdin="n\n")).exit_code == 1

    async def flushed(*options):
        return await dispatch.command("deliveries:flush", "--yes", *options, using=json_of)

    assert await flushed("--older-than-hours", 1) == {"deleted": 0}
    assert await flushed("--tenant", api.tenant.name) == {"deleted": 2}
    assert (await one_delivery(api))["status"] == "delivered"
    await one_delivery(stranger, "failed")
    audited = await dispatch.command("audit:list", api.tenant.name, using=json_of)
    assert {"status": "failed", "count": 2} in [entry["changes"] for entry in audited]


async def test_monitor_fails_for_a_lane_that_has_no_worker_or_is_stuck(api, dispatch, receiver):
    async def monitor(*options):
        result = await dispatch.command("deliveries:monitor", "--json", *options)
        lanes = {(row["channel"], row["lane"]): row for row in json.loads(result.stdout)}
        return result.exit_code, lanes["webhook", "urgent"]

    await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    status, urgent = await monitor()
    assert (status, urgent["depth"], urgent["state"]) == (1, 1, "no worker")

    # A delivery that waits for its next attempt is no fault of the lane's.
    receiver.answer(Reply(503, headers={"Retry-After": "3600"}))
    dispatch.start(dispatch_lanes="urgent")
    await eventually(lambda: dispatch.sql("SELECT FROM deliveries WHERE last_error IS NOT NULL"))
    await eventually(lambda: dispatch.sql("SELECT FROM dispatch_workers"))
    status, urgent = await monitor("--lane", "urgent")
    assert (status, urgent["retrying"], urgent["workers"], urgent["state"]) == (0, 1, 1, "ok")
    assert (await monitor())[0] == 1

    await dispatch.stop()
    assert (await monitor("--lane", "urgent"))[1]["state"] == "no worker"
    began, ago = time.time(), "now() - interval '5 minutes'"
    await dispatch.sql(f"UPDATE dispatch_workers SET alive_until = 'infinity', claimed_at = {ago}")
    await dispatch.sql(
        f"UPDATE deliveries SET lease = gen_random_uuid(), due_at = {ago}, created_at = {ago}"
    )
    status, urgent = await monitor("--lane", "urgent", "--channel", "webhook")
    assert (status, urgent["expiredLeases"], urgent["state"]) == (1, 1, "stuck")
    assert 300 <= urgent["oldestPendingSeconds"] <= round(300 + time.time() - began)


async def test_a_mistake_gets_one_line_that_names_it(api, dispatch):
    for words, named in [
        (("push:test", api.tenant.name, "apns", "<ab12 cd34>"), "token: must be hexadecimal"),
        (("push:test", api.tenant.name, "fcm", "ab", "--locale", "in German"), "locale"),
        (("push:test", api.tenant.name, "ios", "ab"), "'ios'"),
        (("deliveries:list", "--tenant", "nobody"), "'nobody'"),
        (("deliveries:retry",), "--all"),
        (("deliveries:retry", "d1", "--all"), "--all"),
        (("deliveries:retry", "dffffffffffffffff"), "no such delivery"),
        (("deliveries:retry", "--all", "--status", "delivered"), "not sent again"),
        (("deliveries:flush", "--older-than-hours", "-1"), "--older-than-hours"),
    ]:
        assert named in await dispatch.command(*words, using=refusal_of)
