"""One of our own processes is killed."""

import asyncio
import os
import signal
import time
from datetime import datetime

import psutil
import pytest

from support.receiver import HANG, Receiver
from tests.faults.rig import FINISH, LOAD, UNAVAILABLE, positions, until_serving
from tests.support.api import Api, eventually, problem_of

SETTINGS = {"dispatch_timeout_seconds": 1, "dispatch_lease_seconds": 3}


def seconds_of(event):
    return datetime.fromisoformat(event["timestamp"]).timestamp()


async def test_the_supervisor_replaces_each_process_and_its_work_goes_on(rig, api):
    async with Receiver() as receiver:
        receiver.answer(HANG)
        await api.post("/webhooks", json={"url": receiver.url, "events": ["ticket.admitted"]})
        queue_id = await api.create_queue()
        inside, waiting = await api.join(queue_id), await api.join(queue_id)
        await eventually(lambda: receiver.received)

        killed = {job: rig.kill(job) for job in ("dispatchers", "maintenance", "web")}
        await eventually(lambda: all(set(rig.instance.pids(j)) - {killed[j]} for j in killed))
        async with Api(rig.instance.url, api.tenant) as again:
            assert await positions(again, [waiting]) == [1]
            await again.release(inside)

        def delivered():
            return {request.json["data"]["ticketId"] for request in receiver.received[1:]}

        await eventually(lambda: delivered() == {inside["id"], waiting["id"]})
    assert {line["job"] for line in rig.instance.logged("process_died")} == killed.keys()


@pytest.mark.parametrize("step", [LOAD, FINISH], ids=["load", "finish"])
async def test_a_recovery_that_is_killed_halfway_is_done_again(rig, api, step):
    queue_id = await api.create_queue()
    inside, *line = [await api.join(queue_id) for _ in range(5)]
    await rig.until_recorded(queue_id)
    # The sessions are loaded by then, and the line is not.
    held = line[0]["id"][-16:] if step == LOAD else queue_id
    rig.proxy.hold(held.encode(), step)
    rig.valkey.flush()
    await eventually(lambda: rig.proxy.is_holding)
    rig.kill("maintenance")
    assert problem_of(await api.access(inside)) == UNAVAILABLE
    rig.proxy.cut()
    rig.proxy.mend()

    stats = await until_serving(api, queue_id)
    assert (stats["waiting"], stats["active"], stats["totals"]["joined"]) == (4, 1, 5)
    assert await positions(api, line) == [1, 2, 3, 4]


async def test_a_recovery_cannot_finish_on_a_valkey_that_lost_its_first_half(rig, api):
    queue_id = await api.create_queue(capacity=0)
    line = [await api.join(queue_id) for _ in range(3)]
    await rig.until_recorded(queue_id)
    rig.proxy.hold(queue_id.encode(), FINISH)
    rig.valkey.flush()
    await eventually(lambda: rig.proxy.is_holding)
    rig.valkey.flush()
    rig.proxy.mend()

    assert (await until_serving(api, queue_id))["waiting"] == 3
    assert await positions(api, line) == [1, 2, 3]


async def test_another_instance_carries_on_and_downtime_expires_no_place_and_no_claim(rig, api):
    patience = 8
    with rig.deployment.instance("--role", "maintenance"):
        claims = await api.create_queue(claim_ttl_seconds=patience)
        places = await api.create_queue(capacity=0, abandon_after_seconds=patience - 3)
        timed = await api.create_queue(session_ttl_seconds=patience)
        for queue_id in (claims, places, timed, timed):
            await api.join(queue_id)
        rig.instance.kill()

        await asyncio.sleep(patience + 1)
        back_at = time.time()
        rig.instance.start()

    async with Api(rig.instance.url, api.tenant) as again:
        unclaimed, abandoned = (
            (await again.events(claims, 3))[2],
            (await again.events(places, 2))[1],
        )
        timed_out, next_admitted = (await again.events(timed, 5))[3:5]
    assert unclaimed["data"]["reason"] == "unclaimed"
    assert seconds_of(unclaimed) > back_at + patience
    assert abandoned["data"]["reason"] == "abandoned"
    assert seconds_of(abandoned) > back_at + patience - 3
    # A purchase window runs by the clock, but nobody is admitted while they cannot be told.
    assert seconds_of(timed_out) < back_at < seconds_of(next_admitted)


async def test_no_process_outlives_a_supervisor_that_is_killed(rig):
    with rig.deployment.instance() as instance:
        await eventually(lambda: instance.pids("dispatchers"))
        children = psutil.Process(instance.process.pid).children()
        os.kill(instance.process.pid, signal.SIGKILL)

        def has_ended(child):
            return not child.is_running() or child.status() == psutil.STATUS_ZOMBIE

        await eventually(lambda: all(map(has_ended, children)))
    assert len(instance.logged("process_stopped")) == len(children) == 3


def test_a_bad_dispatcher_setting_stops_the_start_with_one_line(rig):
    done = rig.deployment.command("serve", port=0, apns_url="http://127.0.0.1:1")
    assert done.returncode == 1
    assert "WAITING_ROOM_APNS_URL" in done.stderr
    assert len(done.stderr.splitlines()) == 1
