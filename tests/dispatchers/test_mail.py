"""A visitor's mail, from the address to its erasure."""

import asyncio
import json

import httpx
import pytest

from tests.dispatchers.dispatching import admit_one, deliveries, one_delivery
from tests.support.api import Api, bearer, body_of, eventually, problem_of
from waiting_room.dispatchers.mail.erasure import erase_addresses

ANA = "ana@fans.example"


@pytest.fixture(autouse=True)
async def account(api, smtp, dispatch):
    return body_of(await api.put("/push/email", json=smtp.account))


def mailbox(address=ANA, **fields):
    return {"platform": "email", "token": address} | fields


async def register(api, ticket, address, name="email"):
    path, token = f"/tickets/{ticket['id']}/devices/{name}", bearer(ticket["ticketToken"])
    return await api.put(path, json=mailbox(address), headers=token)


async def stored(dispatch):
    return sorted(row["token"] for row in await dispatch.sql("SELECT token FROM devices"))


async def test_the_mail_as_it_arrives(api, dispatch, smtp, service):
    body_of(await api.put("/push/messages", json={"link": "shop://x", "texts": {}}))
    dispatcher = await dispatch.serve(public_url=service.url)
    queue_id = await api.create_queue(
        name="Finale", claim_ttl_seconds=3 * 3600 - 60, session_ttl_seconds=86_400
    )
    ticket = await api.join(queue_id, device=mailbox(locale="de-AT"))
    await one_delivery(api, "delivered")

    (mail,) = smtp.received
    link, stop_link = mail.links
    assert mail.message["Subject"] == "Sie sind an der Reihe · Finale"
    assert mail.text.startswith("Finale: Es geht los. Verbleibende Zeit: 2 Stunden.\n\nÖffnen Sie")
    assert link.startswith(f"{service.url}/wait/{queue_id}#transfer=")
    assert mail.message["List-Unsubscribe"] == f"<{stop_link}>"
    assert ticket["sessionToken"][:3] not in mail.text
    seen = dispatcher.log + service.log + json.dumps(await api.all_of("/deliveries"))
    assert not any(each in seen for each in (ANA, link[-32:], stop_link[-32:]))


async def test_the_password_is_never_shown_and_the_account_is_needed(api, smtp):
    saved = body_of(
        await api.put("/push/email", json=smtp.account | {"username": "u", "password": "p"})
    )
    assert saved == smtp.account | {"username": "u", "updatedAt": saved["updatedAt"]}
    ticket = await admit_one(api)
    await api.delete("/push/email")
    assert problem_of(await register(api, ticket, ANA)) == (409, "email_not_set_up")


async def test_a_ticket_takes_three_addresses_in_all(api):
    ticket = await admit_one(api)
    for name in ("a", "b", "c", "a"):
        assert (await register(api, ticket, f"{name}@fans.example")).status_code == 204
    await api.delete(f"/tickets/{ticket['id']}/devices/email")
    assert problem_of(await register(api, ticket, "d@fans.example")) == (409, "too_many_addresses")


async def test_a_ticket_gets_six_mails(api, dispatch, smtp):
    dispatch.start()
    queue_id = await api.create_queue(capacity=1000, admit_per_minute=1)
    await api.post(f"/queues/{queue_id}/pause")
    ticket = [await api.join(queue_id) for _ in range(4)][-1]
    for name in "abc":
        await register(api, ticket, f"{name}@fans.example", name)
    await api.post(f"/queues/{queue_id}/resume")
    await deliveries(api, 3, "delivered")
    await api.change(queue_id, admit_per_minute=None)
    await deliveries(api, 6, "delivered")
    await api.delete(f"/tickets/{ticket['id']}")
    skipped = await deliveries(api, 3, "skipped")
    assert {each["lastError"] for each in skipped} == {"The ticket has had its 6 mails."}
    assert len(smtp.received) == 6


async def test_a_mailbox_gets_ten_a_day_from_each_tenant(api, dispatch, smtp, deployment):
    queue_id = await api.create_queue(capacity=20)
    for number in range(13):
        await api.join(queue_id, device=mailbox(f"{'aA'[number % 2]}na+{number}@Fans.example"))
    await deliveries(api, 13)
    smtp.replies.append("451 4.3.0 Later")  # a second attempt is not a second mail
    dispatch.start(), dispatch.start()
    await deliveries(api, 10, "delivered")
    await deliveries(api, 3, "skipped")

    async with Api(api.url, await asyncio.to_thread(deployment.create_tenant)) as other:
        await other.put("/push/email", json=smtp.account)
        await admit_one(other, device=mailbox())
        await one_delivery(other, "delivered")
    await dispatch.sql("UPDATE sent_mails SET created_at = created_at - interval '24 hours'")
    await api.join(queue_id, device=mailbox())
    await deliveries(api, 11, "delivered")
    assert len(smtp.received) == 12


async def test_a_client_brings_thirty_new_addresses_an_hour(api):
    queue_id, key = await api.create_queue(capacity=0), bearer(api.tenant.publishable_key)

    async def join(address):
        body = {"device": mailbox(address)}
        return await api.post(f"/queues/{queue_id}/tickets", json=body, headers=key)

    for number in range(30):
        ticket = body_of(await join(f"fan{number}@fans.example"), 201)
    for refused in (await join(ANA), await register(api, ticket, ANA)):
        assert problem_of(refused) == (429, "rate_limited")
        assert 3400 < int(refused.headers["retry-after"]) <= 3600
    body_of(await join("Fan0+again@fans.example"), 201)
    await api.join(queue_id, device=mailbox())  # a backend speaks for many


async def test_the_stop_link_acts_on_a_press_and_outlives_the_address(
    api, dispatch, smtp, services
):
    dispatch.start()
    first = await admit_one(api, device=mailbox())
    queue_id = await api.create_queue(capacity=0)
    waiting = await api.join(queue_id, device=mailbox("Ana+2@fans.example"))
    await one_delivery(api, "delivered")
    await api.release(first)

    async def is_erased():
        await erase_addresses(services.database)
        return await stored(dispatch) == ["Ana+2@fans.example"]

    await eventually(is_erased)
    path = httpx.URL(smtp.received[0].links[1]).path
    async with httpx.AsyncClient(base_url=api.url, trust_env=False) as reader:
        assert "Stop these e-mails?" in (await reader.get(path)).text
        assert (await register(api, waiting, "Ana+2@fans.example", "x")).status_code == 204
        forged = path[:-1] + ("0" if path[-1] != "0" else "1")
        assert (await reader.post(forged)).status_code == 404
        # As a mail program sends it (RFC 8058).
        pressed = await reader.post(path, data={"List-Unsubscribe": "One-Click"})
        assert "No more e-mails" in pressed.text

        await api.change(queue_id, capacity=1)
        skipped = await one_delivery(api, "skipped", ticketId=waiting["id"])
        assert skipped["lastError"] == "The recipient has stopped these mails."
        assert problem_of(await register(api, waiting, ANA)) == (409, "address_stopped")
        await reader.post(f"{path}?undo")
        assert (await register(api, waiting, ANA)).status_code == 204


async def test_an_address_is_erased_after_its_last_mail_or_within_a_day(
    api, dispatch, smtp, services
):
    queue_id = await api.create_queue(capacity=0)
    names = ("waits", "left", "owed", "late")
    tickets = {
        name: await api.join(queue_id, device=mailbox(f"{name}@a.example")) for name in names
    }
    await api.join(queue_id, device={"platform": "fcm", "token": "phone"})
    await api.delete(
        f"/tickets/{tickets['left']['id']}", headers=bearer(tickets["left"]["ticketToken"])
    )
    for name in ("owed", "late"):
        await api.delete(f"/tickets/{tickets[name]['id']}")
    await deliveries(api, 2, "pending")
    await dispatch.sql(
        "UPDATE tickets SET ended_at = now() - interval '23.1 hours' WHERE id = $1",
        tickets["late"]["id"],
    )
    await erase_addresses(services.database)
    assert await stored(dispatch) == ["owed@a.example", "phone", "waits@a.example"]

    dispatch.start()
    await one_delivery(api, "delivered")
    await erase_addresses(services.database)
    assert await stored(dispatch) == ["phone", "waits@a.example"]
    (mail,) = smtp.received
    assert (mail.recipients, "#" in mail.links[0]) == (["owed@a.example"], False)

    await dispatch.sql("UPDATE sent_mails SET created_at = created_at - interval '24 hours'")
    await erase_addresses(services.database)
    assert not await dispatch.sql(
        "SELECT FROM sent_mails WHERE ticket_id = $1", tickets["owed"]["id"]
    )


async def test_erasing_a_subject_takes_the_address_and_what_is_owed(api, dispatch):
    await admit_one(api, subject="ana", device=mailbox())
    await one_delivery(api, "pending")
    assert (await api.delete("/subjects/ana")).status_code == 204
    assert (await stored(dispatch), await api.all_of("/deliveries")) == ([], [])
