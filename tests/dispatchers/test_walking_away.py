"""What Web Push and e-mail share: the warning, the link to the ticket, and the key behind it."""

import secrets

from support.web_push import CONTACT
from tests.dispatchers.dispatching import admit_one, deliveries, fill, one_delivery, phone
from tests.support.api import Api, bearer, body_of, eventually, problem_of
from tests.support.commands import json_of
from waiting_room.dispatchers.channels.email import EmailCredentials
from waiting_room.dispatchers.links import device_code
from waiting_room.dispatchers.mail.stops import Recipient
from waiting_room.dispatchers.push_settings import PushSettings
from waiting_room.model.ticket import token_digest
from waiting_room.tenants.hash_key import HashKey
from waiting_room.tokens import Keyring

MAILBOX = {"platform": "email", "token": "ana@fans.example"}


async def set_up(api, smtp):
    body_of(await api.put("/push/email", json=smtp.account))
    return body_of(await api.put("/push/webpush", json=CONTACT))["publicKey"]


async def redeem(api, link):
    code = link.partition("#transfer=")[2]
    return await api.post("/transfers/redeem", json={"code": code}, headers={"Authorization": ""})


async def test_both_are_warned_once_when_five_minutes_are_left(
    api, dispatch, services, smtp, push_service
):
    browser = push_service.subscribe(await set_up(api, smtp), locale="hr")
    dispatch.start()
    # One a minute gets in: place 4 waits four minutes, and place 20 nearly twenty.
    queue_id = await api.create_queue(capacity=1000, admit_per_minute=1)
    await fill(services, api, queue_id, 4)
    near = await api.join(queue_id, device=MAILBOX | {"token": "near@fans.example"})
    await fill(services, api, queue_id, 15)
    far = await api.join(queue_id)
    for name, device in [("a", MAILBOX), ("b", browser), ("c", phone())]:
        await api.put(f"/tickets/{far['id']}/devices/{name}", json=device)
    assert (await one_delivery(api, "delivered"))["ticketId"] == near["id"]
    await services.queues.control.sweep(queue_id, None)
    assert (await services.engine.read(api.tenant.id, far["id"])).ticket.warning == "due"

    await api.change(queue_id, admit_per_minute=5)
    warned = await deliveries(api, 2, "delivered", ticketId=far["id"])
    assert {(each["channel"], each["eventType"]) for each in warned} == {
        ("email", "turn.near"),
        ("webpush", "turn.near"),
    }
    assert smtp.received[1].message["Subject"] == "Your turn is near · Final"
    (push,) = push_service.received
    assert (push.json["title"], push.headers["urgency"]) == ("Uskoro ste na redu", "high")

    await api.put(f"/tickets/{far['id']}/devices/d", json=MAILBOX | {"token": "b@fans.example"})
    await api.change(queue_id, admit_per_minute=None)
    await deliveries(api, 5, "delivered", ticketId=far["id"])
    log = await api.all_of("/deliveries", ticketId=far["id"])
    assert [each["eventType"] for each in log].count("turn.near") == 2


async def test_the_link_works_until_its_device_or_ticket_goes(api, dispatch, smtp, push_service):
    browser = push_service.subscribe(await set_up(api, smtp))
    dispatch.start()
    queue_id = await api.create_queue(mode="operator")
    ticket, other = await api.join(queue_id), await api.join(queue_id, device=MAILBOX)
    devices = f"/tickets/{ticket['id']}/devices"
    await api.put(f"{devices}/a", json=MAILBOX), await api.put(f"{devices}/b", json=browser)
    await api.post(f"/queues/{queue_id}/call-next")
    await deliveries(api, 2, "delivered", ticketId=ticket["id"])
    (mail,) = (each for each in smtp.received if ticket["id"][17:] in each.text)
    mailed, pushed = mail.links[0], push_service.received[0].json["data"]["link"]
    assert "eyJ" not in push_service.received[0].text

    for link in (mailed, mailed, pushed):
        opened = body_of(await redeem(api, link))
        assert (await api.poll(opened))["id"] == ticket["id"]
    for wrong in (mailed[:-1], mailed.replace(ticket["id"][17:], other["id"][17:])):
        assert problem_of(await redeem(api, wrong)) == (401, "invalid_code")
    await api.put(f"{devices}/a", json=MAILBOX | {"token": "ben@fans.example"})
    assert [(await redeem(api, link)).status_code for link in (mailed, pushed)] == [401, 200]
    await api.delete(f"/tickets/{ticket['id']}", headers=bearer(ticket["ticketToken"]))
    assert problem_of(await redeem(api, pushed)) == (401, "invalid_code")


async def test_a_browser_that_unsubscribed_is_forgotten(api, dispatch, smtp, push_service):
    key = await set_up(api, smtp)
    assert (
        body_of(await api.put("/push/webpush", json={"contact": "https://a.example"}))["publicKey"]
        == key
    )
    dispatch.start()
    await admit_one(api, device=push_service.subscribe(key, token=f"{push_service.url}/ended"))
    assert "404" in (await one_delivery(api, "failed"))["lastError"]

    async def is_gone():
        return not await dispatch.sql("SELECT FROM devices")

    await eventually(is_gone)


async def test_push_test_reaches_both(api, dispatch, smtp, push_service):
    browser = push_service.subscribe(await set_up(api, smtp))
    keys = ("--keys", *browser["keys"].values())
    for words in [("webpush", browser["token"], *keys), ("email", MAILBOX["token"])]:
        result = await dispatch.command("push:test", api.tenant.name, *words, "--locale", "es")
        assert result.exit_code == 0, result.output
    titles = (push_service.received[0].json["title"], smtp.received[0].message["Subject"])
    assert titles == ("Es tu turno", "Es tu turno")


async def test_links_and_stops_outlive_a_new_root_secret_and_a_loss_of_valkey(own_deployment, smtp):
    deployment, tenant, new = own_deployment, own_deployment.create_tenant(), secrets.token_hex(32)
    old = deployment.environment["secret"]

    async def stop(services):
        push = PushSettings(services.database, services.tenants, services.keyring, tenant.id)
        await push.save_account("email", EmailCredentials.model_validate(smtp.account))
        key = HashKey.of(Keyring(old), await services.tenants.get(tenant.id, max_age_seconds=0))
        await Recipient.of(key, tenant.id, "ben@fans.example").stop(services.database)
        return key

    key = deployment.run(stop)
    with deployment.instance(role="api,maintenance") as instance:
        async with Api(instance.url, tenant) as api:
            queue_id = await api.create_queue(capacity=0)
            ticket = await api.join(queue_id, device=MAILBOX | {"installationId": "a"})
            await api.events(queue_id, 1)
    resealed = json_of(deployment, "secret:reencrypt", secret=new, previous_secrets=old)
    assert resealed == {"reencrypted": 2, "unreadable": []}

    deployment.run(lambda services: services.valkey.command("FLUSHALL"), prepared=False)
    code = device_code(key, ticket["id"], "a", token_digest(MAILBOX["token"]))
    with deployment.instance(role="api,maintenance", secret=new) as instance:
        async with Api(instance.url, tenant) as api:
            await api.until_status(ticket, "waiting")
            assert body_of(await redeem(api, f"#transfer={code}"))["id"] == ticket["id"]
            stopped = MAILBOX | {"token": "ben@fans.example"}
            reply = await api.put(f"/tickets/{ticket['id']}/devices/b", json=stopped)
            assert problem_of(reply) == (409, "address_stopped")
            await api.post(f"/queues/{queue_id}/pause")
            await api.change(queue_id, capacity=10, admit_per_minute=1)
            await api.join(queue_id, priority=1)
            await api.post(f"/queues/{queue_id}/resume")
            assert (await one_delivery(api))["eventType"] == "turn.near"
