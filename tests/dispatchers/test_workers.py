"""How a worker ends, and what becomes of the deliveries that it holds."""

import asyncio
import os
import signal

import pytest

from support.receiver import HANG
from tests.dispatchers.dispatching import add_webhook, admit_one, one_delivery
from tests.support.api import PATIENCE_SECONDS, eventually


async def test_a_worker_killed_after_leasing_is_replaced_and_loses_its_lease(
    api, dispatch, receiver
):
    await add_webhook(api, receiver)
    instance = await dispatch.serve(dispatch_timeout_seconds=60, dispatch_lease_seconds=180)
    receiver.answer(HANG)
    await admit_one(api)
    await eventually(lambda: receiver.received)
    (killed,) = instance.pids("dispatchers")
    os.kill(killed, signal.SIGKILL)

    # Its successor works, but leaves the held delivery alone until the lease has run out.
    await one_delivery(api, "delivered", ticketId=(await admit_one(api))["id"])
    assert instance.pids("dispatchers") != [killed]
    held = await one_delivery(api, "pending")
    await dispatch.sql("UPDATE deliveries SET due_at = due_at - interval '180 seconds'")
    assert (await one_delivery(api, "delivered", ticketId=held["ticketId"]))["attempts"] == 2
    assert receiver.received[0].body == receiver.received[-1].body


async def test_on_sigterm_a_worker_finishes_what_it_holds(api, dispatch, receiver):
    await add_webhook(api, receiver)
    instance = await dispatch.serve(dispatch_timeout_seconds=60, dispatch_lease_seconds=180)
    receiver.answer(HANG)
    await admit_one(api)
    await eventually(lambda: receiver.received)
    stopped = asyncio.create_task(asyncio.to_thread(instance.stop, signal.SIGTERM))
    await eventually(lambda: instance.logged("dispatchers_stopping"))

    late = await admit_one(api)
    await one_delivery(api, "pending", ticketId=late["id"])
    receiver.accept_hanging()
    assert await stopped == 0
    assert (await one_delivery(api, "delivered"))["attempts"] == 1
    assert (await one_delivery(api, "pending"))["attempts"] == 0
    assert "Traceback" not in instance.log


@pytest.mark.parametrize(
    ("limit", "cause"), [("dispatch_max_age_seconds", "age"), ("dispatch_max_memory_mib", "memory")]
)
async def test_past_a_limit_a_worker_finishes_what_it_holds_and_exits(
    api, dispatch, receiver, monkeypatch, limit, cause
):
    await add_webhook(api, receiver)
    await admit_one(api)
    await one_delivery(api, "pending")
    receiver.answer(HANG)
    causes = []
    monkeypatch.setattr(
        "waiting_room.dispatchers.worker.log.info", lambda _, cause: causes.append(cause)
    )
    worker = dispatch.start(**{limit: 1})
    await eventually(lambda: receiver.received and causes)
    assert causes == [cause]
    assert not worker.done()
    receiver.accept_hanging()
    await asyncio.wait_for(worker, PATIENCE_SECONDS)
    assert (await one_delivery(api))["status"] == "delivered"


async def test_a_worker_outlives_the_loss_of_its_connections(api, dispatch, receiver):
    await add_webhook(api, receiver)
    receiver.answer(HANG)
    (started,) = await dispatch.sql("SELECT now()")
    dispatch.start()
    await admit_one(api)
    await eventually(lambda: receiver.received)
    assert await dispatch.sql(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_start > $1 AND pid <> pg_backend_pid()
            AND query ~ 'LISTEN|SKIP LOCKED|dispatch_workers|webhooks.sealed'""",
        started["now"],
    )
    receiver.accept_hanging()
    await one_delivery(api, "delivered")
    await one_delivery(api, "delivered", ticketId=(await admit_one(api))["id"])
