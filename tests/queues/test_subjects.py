import asyncio
from urllib.parse import quote

import pytest

from support.receiver import Receiver
from tests.support.api import bearer, body_of, eventually, problem_of
from tests.support.inspecting import keys_holding, relay, sql, tables_holding, valkey_of
from waiting_room.errors import Unavailable
from waiting_room.queues import subjects

KEPT = "SELECT id, place, status FROM tickets WHERE queue_id = $1 ORDER BY seq"


def person(api):
    """A join that says all it can about someone, and the texts that would give them away."""
    mark = f"of-{api.tenant.name}"
    device = {"platform": "fcm", "token": f"token-{mark}", "installationId": f"phone-{mark}"}
    join = {"subject": f"ana-{mark}", "metadata": {"mail": f"mail-{mark}"}, "device": device}
    return join, mark


async def erase(api, subject):
    reply = await api.delete(f"/subjects/{quote(subject, safe='')}")
    assert reply.status_code == 204, reply.text


async def export(api, subject, **query):
    return body_of(await api.get(f"/subjects/{quote(subject, safe='')}", params=query))


async def erase_while_relaying(api, services, queue_id, subject):
    erasure = asyncio.create_task(erase(api, subject))
    while not erasure.done():
        await relay(services, queue_id)
        await asyncio.wait([erasure], timeout=0.05)
    erasure.result()


async def roll_back(deployment, services, api, queue_id):
    deployment.valkey.kill()
    deployment.valkey.start()

    async def is_restored():
        try:
            await services.recovery.recover(queue_id)
        except Unavailable:
            return False
        return (await api.get(f"/queues/{queue_id}/stats")).is_success

    await eventually(is_restored)


async def test_the_export_has_every_queues_tickets_up_to_this_moment(api, stranger):
    join, _ = person(api)
    await stranger.join(await stranger.create_queue(), **join)
    async with Receiver() as receiver:
        await api.post("/webhooks", json={"url": receiver.url, "events": ["ticket.completed"]})
        past, present = await api.create_queue(), await api.create_queue(capacity=0)
        await api.release(done := await api.join(past, **join))
        await api.delete(f"/queues/{past}")
        await api.join(present, subject="bo")
        waiting = await api.join(present, **join)
        exported = await export(api, join["subject"])
        await eventually(lambda: receiver.received)

    first, second = exported["tickets"]
    assert (first["id"], second["id"]) == (done["id"], waiting["id"])
    assert (second["status"], second["metadata"]) == ("waiting", join["metadata"])
    kinds = [event["type"] for event in first["events"]]
    assert kinds == ["ticket.joined", "ticket.admitted", "ticket.completed"]
    assert {delivery["channel"] for delivery in first["deliveries"]} == {"fcm", "webhook"}
    assert second["devices"][0]["installationId"] == join["device"]["installationId"]
    for token in done["ticketToken"], done["sessionToken"], join["device"]["token"]:
        assert token not in str(exported)

    page = await export(api, join["subject"], limit=1)
    rest = await export(api, join["subject"], limit=1, cursor=page["nextCursor"])
    assert [ticket["id"] for ticket in page["tickets"] + rest["tickets"]] == [
        done["id"],
        waiting["id"],
    ]
    assert rest["nextCursor"] is None
    assert (await export(api, "nobody"))["tickets"] == []


async def test_erasure_leaves_only_id_place_and_status(deployment, service, api, second_api):
    join, mark = person(api)
    past, one, two = [await api.create_queue(capacity=capacity) for capacity in (1, 1, 0)]
    await api.release(await api.join(past, **join))
    await api.delete(f"/queues/{past}")
    inside, following = await api.join(one, **join), await api.join(one, subject="bo")
    waiting = await api.join(two, **join)
    await export(api, join["subject"])
    assert await tables_holding(deployment, mark) == {"tickets", "devices", "deliveries"}
    assert keys_holding(deployment, mark)
    ((_, place, _),) = await sql(deployment, KEPT, two)

    async with second_api.socket(waiting) as socket:
        await socket.until("state")
        await erase(api, join["subject"])
        assert not await tables_holding(deployment, mark)
        assert not keys_holding(deployment, mark)
        await socket.until("cancelled", reason="revoked")

    assert mark not in service.log
    assert await sql(deployment, KEPT, two) == [(waiting["id"], place, "cancelled")]
    assert problem_of(await api.access(inside)) == (410, "session_ended")
    await api.until_status(following, "admitted")
    events = await api.events(two, at_least=2)
    assert {(each["data"]["subject"], each["data"]["metadata"]) for each in events} == {
        (None, None)
    }
    assert (await export(api, join["subject"]))["tickets"] == []
    await erase(api, join["subject"])

    again = await api.join(two, **join)
    assert [each["id"] for each in (await export(api, join["subject"]))["tickets"]] == [again["id"]]


async def test_erasure_takes_the_subject_exactly_as_it_is_spelt(api, stranger):
    queue_id = await api.create_queue(capacity=0)
    names = ["ana", "ana\n", "Ana", "ana/", "a/../b", "auth0|a b+c?#", "%", "%25", "安娜"]
    others = await stranger.join(await stranger.create_queue(), subject="ana")
    tickets = [await api.join(queue_id, subject=name) for name in names]
    for name, ticket in reversed(list(zip(names, tickets, strict=True))):
        assert (await api.poll(ticket))["status"] == "waiting", name
        assert [each["id"] for each in (await export(api, name))["tickets"]] == [ticket["id"]]
        await erase(api, name)
        assert (await api.poll(ticket))["status"] == "cancelled", name
    assert (await stranger.access(others)).status_code == 200
    for malformed in "", "%00":
        assert (await api.delete(f"/subjects/{malformed}")).status_code == 404


async def test_bytes_that_are_not_text_name_nobody(api):
    ticket = await api.join(await api.create_queue(), subject="jos\ufffd")
    assert problem_of(await api.delete("/subjects/jos%E9")) == (422, "invalid_request")
    assert (await export(api, "jos\ufffd"))["tickets"][0]["id"] == ticket["id"]


async def test_a_webhook_that_is_sent_after_the_erasure_names_nobody(api):
    join, _ = person(api)
    async with Receiver() as receiver:
        await api.post("/webhooks", json={"url": receiver.url, "events": ["ticket.cancelled"]})
        ticket = await api.join(await api.create_queue(), **join)
        await erase(api, join["subject"])
        (request,) = await eventually(lambda: receiver.received)
    data = request.json["data"]
    assert (data["ticketId"], data["subject"], data["metadata"]) == (ticket["id"], None, None)


async def test_erasure_covers_events_on_their_way_but_not_a_later_join(
    untended, untended_api, untended_services
):
    api, (join, mark) = untended_api, person(untended_api)
    queue_id = await api.create_queue()
    await api.release(await api.join(queue_id, **join))
    live = await api.join(queue_id, **join)
    assert not await tables_holding(untended, mark)

    erasure = asyncio.create_task(erase(api, join["subject"]))
    await api.until_status(live, "cancelled")
    await api.join(queue_id, subject=join["subject"])
    assert not erasure.done()
    await relay(untended_services, queue_id)
    await erasure

    personal = (join["metadata"]["mail"], *(f"{part}-{mark}" for part in ("token", "phone")))
    assert not await tables_holding(untended, *personal)
    assert not keys_holding(untended, *personal)
    listed = await api.all_of(f"/queues/{queue_id}/tickets")
    assert [each["subject"] for each in listed] == [None, None, join["subject"]]


async def test_an_erasure_that_gave_up_waiting_is_still_carried_out(
    untended, untended_api, untended_services, monkeypatch
):
    api, services, (join, mark) = untended_api, untended_services, person(untended_api)
    queue_id = await api.create_queue()
    await api.join(queue_id, **join)
    monkeypatch.setattr(subjects, "CATCH_UP_SECONDS", 0)
    with pytest.raises(Unavailable, match="Repeat the request"):
        await services.subjects.erase(api.tenant.id, join["subject"])
    await relay(services, queue_id)
    assert not await tables_holding(untended, mark)
    assert not keys_holding(untended, mark)


async def test_a_rollback_does_not_revive_an_erased_ticket(
    untended, untended_api, untended_services
):
    api, (join, mark) = untended_api, person(untended_api)
    queue_id = await api.create_queue()
    erased, following = await api.join(queue_id, **join), await api.join(queue_id)
    with valkey_of(untended) as valkey:
        valkey.save()
    await erase_while_relaying(api, untended_services, queue_id, join["subject"])
    await roll_back(untended, untended_services, api, queue_id)

    assert problem_of(await api.access(erased)) == (410, "session_ended")
    assert (await api.poll(erased))["status"] == "cancelled"
    assert (await api.poll(following))["status"] == "admitted"
    await relay(untended_services, queue_id)
    assert not await tables_holding(untended, mark)
    assert not keys_holding(untended, mark)


async def test_a_token_cannot_bring_back_a_lost_ticket_of_an_erased_subject(
    untended, untended_api, untended_services
):
    api, (join, mark) = untended_api, person(untended_api)
    queue_id = await api.create_queue()
    with valkey_of(untended) as valkey:
        valkey.save()
    erased, other = await api.join(queue_id, **join), await api.join(queue_id, subject="bo")
    await roll_back(untended, untended_services, api, queue_id)
    await erase_while_relaying(api, untended_services, queue_id, join["subject"])
    # Valkey then forgets the erasure too.
    await roll_back(untended, untended_services, api, queue_id)

    poll = await api.get(f"/tickets/{erased['id']}", headers=bearer(erased["ticketToken"]))
    assert problem_of(poll) == (404, "not_found")
    assert problem_of(await api.access(erased)) == (410, "session_ended")
    assert (await api.poll(other))["status"] in ("waiting", "admitted")
    await relay(untended_services, queue_id)
    assert not await tables_holding(untended, mark)
    assert not keys_holding(untended, mark)
