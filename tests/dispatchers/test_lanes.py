"""Who goes first, and who cannot hold up whom."""

from support.receiver import HANG, Receiver
from tests.dispatchers.dispatching import (
    NEVER,
    add_webhook,
    admit_one,
    deliveries,
    fill,
    one_delivery,
    phone,
    save_credentials,
)
from tests.support.api import body_of, eventually
from waiting_room.dispatchers.webhook_courier import WebhookCourier

# What hangs goes on hanging until the test ends it, so nothing gets through by a timeout.
PATIENT = {"dispatch_timeout_seconds": NEVER, "dispatch_lease_seconds": 3 * NEVER}


async def test_an_admission_goes_ahead_of_sold_out_notices(api, dispatch, services, receiver):
    await add_webhook(api, receiver, "ticket.cancelled", "ticket.admitted")
    queue_id = await api.create_queue(capacity=0)
    await fill(services, api, queue_id, 100)
    body_of(await api.post(f"/queues/{queue_id}/close", json={"reason": "sold_out"}))
    await deliveries(api, 100, "pending")
    receiver.answer(*[HANG] * WebhookCourier.concurrency)
    dispatch.start(**PATIENT)
    await eventually(lambda: len(receiver.received) == WebhookCourier.concurrency)

    await admit_one(api)
    assert (await one_delivery(api, "delivered"))["eventType"] == "ticket.admitted"
    receiver.stop()


async def test_an_admission_does_not_wait_for_room_on_the_notices_connection(api, dispatch, apns):
    await save_credentials(api, "apns")
    queue_id = await api.create_queue(capacity=0)
    apns.answer("dead", HANG)
    for _ in range(10):
        await api.join(queue_id, device=phone("apns", token="dead"))
    body_of(await api.post(f"/queues/{queue_id}/close", json={"reason": "sold_out"}))
    await deliveries(api, 10, "pending")
    dispatch.start(**PATIENT)
    await eventually(lambda: apns.received)

    await admit_one(api, device=phone("apns"))
    assert (await one_delivery(api, "delivered"))["eventType"] == "ticket.admitted"
    for connection in apns.connections:
        connection.transport.abort()


async def test_an_endpoint_that_hangs_delays_no_other(api, stranger, dispatch, services, receiver):
    async with Receiver(usual=HANG) as dead:
        await add_webhook(api, dead)
        await fill(services, api, await api.create_queue(capacity=300), 300)
        await deliveries(api, 300, "pending", limit=1000)
        dispatch.start(**PATIENT)
        await eventually(lambda: len(dead.received) >= WebhookCourier.concurrency)

        for tenant in (api, stranger):
            await add_webhook(tenant, receiver)
            await admit_one(tenant)
            await one_delivery(tenant, "delivered")
        assert len(dead.received) == WebhookCourier.concurrency


async def test_a_tenant_whose_pushes_hang_delays_no_other(api, stranger, dispatch, fcm):
    for tenant in (api, stranger):
        await save_credentials(tenant, "fcm")
    queue_id = await api.create_queue(capacity=70)
    fcm.answer("slow", *[HANG] * 70)
    for _ in range(70):
        await api.join(queue_id, device=phone(token="slow"))
    dispatch.start(**PATIENT)
    await eventually(lambda: len(fcm.received) >= 64)

    await admit_one(stranger, device=phone())
    await one_delivery(stranger, "delivered")
    fcm.stop()


async def test_a_worker_serves_only_its_channels_and_lanes(api, dispatch, receiver, apns):
    await save_credentials(api, "apns")
    await add_webhook(api, receiver, "ticket.joined", "ticket.admitted", "ticket.completed")
    await admit_one(api, device=phone("apns"))
    await deliveries(api, 3, "pending")

    async def sent(count):
        found = await deliveries(api, count, "delivered")
        await dispatch.stop()
        assert len(await api.all_of("/deliveries", status="pending")) == 3 - count
        return {(each["channel"], each["eventType"]) for each in found}

    dispatch.start(dispatch_channels="webhook", dispatch_lanes="urgent,normal")
    assert await sent(1) == {("webhook", "ticket.admitted")}
    dispatch.start(dispatch_lanes="bulk")
    assert ("webhook", "ticket.joined") in await sent(2)
    dispatch.start()
    assert ("apns", "ticket.admitted") in await sent(3)
