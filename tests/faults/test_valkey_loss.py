"""Valkey comes back empty or rolled back."""

import asyncio
import os
import signal
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import pytest

from tests.faults.rig import (
    UNAVAILABLE,
    ForgetfulValkey,
    answered,
    positions,
    stopped,
    until_serving,
)
from tests.support.api import bearer, body_of, eventually, in_seconds, problem_of
from waiting_room.capacity.scripts import queue_keys
from waiting_room.errors import Unavailable
from waiting_room.history.relay import lock_history
from waiting_room.runtime.maintenance import restore_before_serving
from waiting_room.tenants.registry import CACHE_SECONDS

LOSSES = ["flush", "come_back_empty", "roll_back"]
GONE = (410, "session_ended")


@contextmanager
def lost_window(rig):
    """Valkey loses what happens in the block, and history never sees it."""
    rig.valkey.save()
    with stopped(rig.postgres):
        yield
        rig.valkey.roll_back()


@pytest.mark.parametrize("loss", LOSSES)
async def test_the_queue_is_rebuilt_from_history_and_nothing_that_ended_returns(rig, api, loss):
    queue_id = await api.create_queue(capacity=2, max_extension_seconds=600)
    revoked = body_of(await api.post("/keys", json={"kind": "api"}), 201)
    done, inside, promoted, left, erased, early = [
        await api.join(queue_id, subject=name)
        for name in ("done", "inside", "promoted", "left", "erased", "early")
    ]
    rig.valkey.save()

    await api.release(done)
    await api.delete(f"/tickets/{left['id']}")
    assert (await api.delete("/subjects/erased")).status_code == 204
    assert (await api.delete(f"/keys/{revoked['id']}")).status_code == 204
    body_of(await api.post(f"/tickets/{inside['id']}/extend", json={"until": in_seconds(1500)}))
    retry = partial(api.post, f"/queues/{queue_id}/tickets", headers={"Idempotency-Key": "once"})
    late = body_of(await retry(), 201)
    member = await api.join(queue_id, subject="member", priority=3)
    phone = {"platform": "fcm", "token": "phone"}
    for number in range(5):
        device = phone | {"token": f"phone-{number}"}
        await api.put(f"/tickets/{late['id']}/devices/{number}", json=device)
    await api.change(queue_id, message="Nearly there")
    body_of(await api.post(f"/queues/{queue_id}/pause"))
    sessions = [await api.poll(ticket) for ticket in (inside, promoted)]
    queue, stats = body_of(await api.get(f"/queues/{queue_id}")), await api.stats(queue_id)
    await rig.until_recorded(queue_id)
    events = await api.events(queue_id, at_least=1)

    with stopped(rig.postgres):
        getattr(rig.valkey, loss)()
        for reply in await asyncio.gather(
            api.access(done),
            api.access(inside),
            api.get(f"/tickets/{early['id']}", headers=bearer(early["ticketToken"])),
            api.post(f"/queues/{queue_id}/tickets"),
        ):
            assert problem_of(reply) == UNAVAILABLE

    assert await until_serving(api, queue_id) == stats
    assert body_of(await api.get(f"/queues/{queue_id}")) == queue
    assert await positions(api, [member, early, late]) == [1, 2, 3]
    for session in sessions:
        assert body_of(await api.access(session))["sessionExpiresAt"] == session["sessionExpiresAt"]
    assert (await api.join(queue_id, subject="early"))["id"] == early["id"]
    assert body_of(await retry(), 200)["id"] == late["id"]
    sixth = await api.put(f"/tickets/{late['id']}/devices/5", json=phone)
    assert problem_of(sixth) == (409, "too_many_devices")

    assert problem_of(await api.access(done)) == GONE
    assert [(await api.poll(each))["status"] for each in (left, erased)] == ["cancelled"] * 2
    assert await api.all_of(f"/queues/{queue_id}/tickets", subject="erased") == []
    assert rig.valkey.command("HEXISTS", f"wr:{{{queue_id}}}:subjects", "erased") == 0
    assert (await api.get("/queues", headers=bearer(revoked["key"]))).status_code == 401
    assert await api.events(queue_id, at_least=1) == events


async def test_a_failover_and_back_with_no_restart_revives_nothing(rig, api, new_folder):
    queue_id = await api.create_queue()
    done, inside = await api.join(queue_id), await api.join(queue_id)
    revoked = body_of(await api.post("/keys", json={"kind": "api"}), 201)
    with ForgetfulValkey(new_folder()) as lagging:
        lagging.copy(rig.valkey)
        await api.release(done)
        assert (await api.delete(f"/keys/{revoked['id']}")).status_code == 204
        await rig.until_recorded(queue_id)
        rig.valkey.copy(lagging)

    assert problem_of(await answered(partial(api.access, done))) == GONE
    assert (await api.poll(inside))["status"] == "admitted"
    await asyncio.sleep(CACHE_SECONDS)
    assert (await api.get("/queues", headers=bearer(revoked["key"]))).status_code == 401


async def test_a_place_is_kept_in_a_queue_of_which_postgres_has_only_the_settings(rig, api):
    queue_id = await api.create_queue(capacity=0)
    # As the reconciler finds it, if Postgres fell silent just after the queue was made.
    unsynced = rig.deployment.run(lambda services: services.queues.row(api.tenant.id, queue_id))
    unsynced.synced_version = 0
    unsynced.created_at -= timedelta(minutes=1)
    with stopped(rig.postgres):
        ticket = await api.join(queue_id)
        rig.valkey.flush()
        with pytest.raises(Unavailable):
            rig.deployment.run(lambda services: services.queues.sync(unsynced))
    await until_serving(api, queue_id)
    assert await positions(api, [ticket]) == [1]


async def test_what_valkey_kept_beyond_history_is_not_given_up(rig, api):
    queue_id = await api.create_queue()
    with stopped(rig.postgres):
        done, inside, waiting = [await api.join(queue_id) for _ in range(3)]
        await api.release(done)
        rig.valkey.restart()
    stats = await until_serving(api, queue_id)
    assert (stats["waiting"], stats["active"], stats["totals"]["completed"]) == (1, 1, 1)
    assert (await api.poll(inside))["status"] == "admitted"
    assert await positions(api, [waiting]) == [1]


async def test_a_deleted_queue_and_a_closed_line_do_not_come_back(rig, api):
    deleted, closed = await api.create_queue(), await api.create_queue(capacity=0)
    ticket = await api.join(closed)
    rig.valkey.save()
    assert (await api.delete(f"/queues/{deleted}")).status_code == 204
    body_of(await api.post(f"/queues/{closed}/close", json={"reason": "sold_out"}))
    await rig.until_recorded(closed)
    rig.valkey.roll_back()

    assert (await answered(partial(api.get, f"/queues/{deleted}"))).status_code == 404
    await until_serving(api, closed)
    assert (await api.poll(ticket))["reason"] == "sold_out"
    assert problem_of(await api.post(f"/queues/{closed}/tickets")) == (409, "queue_closed")


@pytest.mark.parametrize("loss", ["restart", "flush"])
async def test_a_queue_deleted_ahead_of_its_history_can_still_be_erased_from(rig, api, loss):
    queue_id = await api.create_queue(capacity=0)
    await api.join(queue_id, subject="ana")
    await rig.until_recorded(queue_id)
    (pid,) = rig.instance.pids("maintenance")
    os.kill(pid, signal.SIGSTOP)
    try:
        body_of(await api.post(f"/queues/{queue_id}/close"))
        assert (await api.delete(f"/queues/{queue_id}")).status_code == 204
        getattr(rig.valkey, loss)()
    finally:
        os.kill(pid, signal.SIGCONT)

    if loss == "restart":
        (ticket,) = body_of(await answered(partial(api.get, "/subjects/ana")))["tickets"]
        assert ticket["status"] == "cancelled"
    assert (await answered(partial(api.delete, "/subjects/ana"))).status_code == 204
    assert body_of(await api.get("/subjects/ana"))["tickets"] == []


async def test_a_code_outlasts_the_restore_of_its_queue(rig, api):
    site = "https://shop.example"
    queue_id = await api.create_queue(allowedOrigins=[site])
    ticket = await api.join(queue_id)
    way_back = await api.post(f"/tickets/{ticket['id']}/codes", json={"returnTo": site})
    body = {"queueId": queue_id, "code": body_of(way_back, 201)["url"].partition("wr_code=")[2]}
    exchange = partial(api.post, "/access/exchange", json=body)
    with stopped(rig.postgres):
        rig.valkey.restart()
        for _ in range(3):
            assert problem_of(await exchange()) == UNAVAILABLE
    session = body_of(await answered(exchange))
    assert body_of(await api.access(session))["ticketId"] == ticket["id"]


async def test_a_restore_that_drags_on_does_not_keep_an_instance_from_starting(rig, api):
    queue_id = await api.create_queue()
    await api.join(queue_id)
    await rig.until_recorded(queue_id)

    async def start_while_history_is_locked(services):
        async with services.database.transaction(30) as connection:
            await lock_history(connection, queue_id)
            await services.valkey.command("HDEL", queue_keys(queue_id)[0], "run_id")
            restoring = restore_before_serving(services.queues, services.recovery, 0.2)
            await asyncio.wait_for(restoring, 4)

    await asyncio.to_thread(rig.deployment.run, start_while_history_is_locked)
    assert (await until_serving(api, queue_id))["active"] == 1


async def test_a_join_that_history_never_saw_gets_its_place_back_from_its_token(rig, api):
    queue_id = await api.create_queue(capacity=0)
    known = await api.join(queue_id)
    with lost_window(rig):
        polls, listens, leaves = [await api.join(queue_id, subject=f"fan-{n}") for n in range(3)]
    await until_serving(api, queue_id)
    newcomer = await api.join(queue_id)

    async with api.socket(listens) as socket:
        await socket.until("state", status="waiting", position=2)
    await api.poll(polls)
    left = await api.delete(f"/tickets/{leaves['id']}", headers=bearer(leaves["ticketToken"]))
    assert left.status_code == 204
    assert await positions(api, [known, polls, listens, newcomer]) == [1, 2, 3, 4]
    assert (await api.join(queue_id, subject="fan-0"))["id"] == polls["id"]

    await rig.until_recorded(queue_id)
    rig.valkey.flush()
    await until_serving(api, queue_id)
    assert await positions(api, [known, polls, listens, newcomer]) == [1, 2, 3, 4]
    assert (await api.poll(leaves))["status"] == "cancelled"


async def test_a_subject_who_joined_again_gets_the_lost_place_and_only_one(rig, api):
    queue_id = await api.create_queue(capacity=0)
    with lost_window(rig):
        lost = await api.join(queue_id, subject="fan")
    await until_serving(api, queue_id)
    other, again = await api.join(queue_id), await api.join(queue_id, subject="fan")

    assert (await api.poll(lost))["reason"] == "superseded"
    assert await positions(api, [again, other]) == [1, 2]


async def test_a_lost_join_does_not_bring_back_a_subject_who_was_erased_since(rig, api):
    queue_id = await api.create_queue(capacity=0)
    with lost_window(rig):
        lost = await api.join(queue_id, subject="fan")
    await until_serving(api, queue_id)
    assert (await api.delete("/subjects/fan")).status_code == 204

    await api.get(f"/tickets/{lost['id']}", headers=bearer(lost["ticketToken"]))
    assert (await api.stats(queue_id))["waiting"] == 0
    await rig.until_recorded(queue_id)
    assert await api.all_of(f"/queues/{queue_id}/tickets", subject="fan") == []


async def test_a_draw_gives_the_same_order_after_a_loss(rig, api):
    schedule = {"pre_queue_opens_at": in_seconds(-1), "opens_at": in_seconds(600)}
    drawn = await api.create_queue(capacity=0, **schedule)
    early = [await api.join(drawn, subject=f"fan-{n}") for n in range(6)]
    await rig.until_recorded(drawn)
    with lost_window(rig):
        early += [await api.join(drawn, subject=f"fan-{n}") for n in range(6, 12)]
        places = rig.valkey.command("ZRANGE", f"wr:{{{drawn}}}:waiting", 0, -1)
    await until_serving(api, drawn)
    await api.change(drawn, opens_at=in_seconds(-0.5))
    late = await api.join(drawn)

    await positions(api, early)
    in_order = sorted(early, key=lambda ticket: places.index(ticket["id"][-16:].encode()))
    assert await positions(api, [*in_order, late]) == list(range(1, 14))


async def test_a_session_that_history_never_saw_comes_back_from_its_token(rig, api):
    queue_id = await api.create_queue(capacity=3)
    ended = await api.join(queue_id)
    await api.release(ended)
    await rig.until_recorded(queue_id)
    with lost_window(rig):
        shops, pays = await api.join(queue_id, subject="fan"), await api.join(queue_id)
    await until_serving(api, queue_id)

    assert body_of(await answered(partial(api.access, shops)))["subject"] == "fan"
    release = partial(api.delete, "/access", headers=bearer(pays["sessionToken"]))
    assert (await answered(release)).status_code == 204
    assert (await api.poll(pays))["status"] == "completed"
    assert problem_of(await api.access(ended)) == GONE


async def test_a_lost_admission_is_no_yes_while_another_has_the_slot(rig, api):
    queue_id = await api.create_queue()
    with lost_window(rig):
        lost = await api.join(queue_id)
    await until_serving(api, queue_id)
    other = await api.until_status(await api.join(queue_id), "admitted")
    behind = await api.join(queue_id)

    assert problem_of(await api.access(lost)) == UNAVAILABLE
    release = await api.delete("/access", headers=bearer(lost["sessionToken"]))
    assert problem_of(release) == UNAVAILABLE
    assert await positions(api, [lost, behind]) == [1, 2]
    await api.release(other)
    body_of(await api.access(lost))


async def test_an_idle_queue_is_restored_before_anyone_asks(rig, api):
    queue_id = await api.create_queue()
    rig.valkey.flush()
    await eventually(lambda: rig.valkey.command("HEXISTS", f"wr:{{{queue_id}}}:queue", "run_id"))
    await api.join(queue_id)
