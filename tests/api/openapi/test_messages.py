"""What the service really sends on sockets, to webhooks and in pushes, against its schemas."""

from typing import get_args

import pytest
from jsonschema import ValidationError

from tests.api.openapi.documents import operations, resolve, validate
from tests.dispatchers.dispatching import add_webhook, fill, phone, save_credentials
from tests.support.api import Socket, body_of, eventually
from waiting_room.dispatchers.rules import EventType


async def test_socket_messages(api, document):
    socket = operations(document)["GET /tickets/{ticketId}/ws"]
    received = []

    async def hear(ticket, *steps):
        """Each step is the type to wait for, or a request to make."""
        async with Socket(api.socket_url(ticket)) as line:
            for message in ({"type": "auth", "token": ticket["ticketToken"]}, {"type": "ping"}):
                validate(document, socket["x-sends"], message)
                await line.send(**message)
            heard = []
            for step in ("state", "pong", *steps):
                if not isinstance(step, str):
                    await step
                    continue
                while step not in (each["type"] for each in heard):
                    heard.append(await line.receive())
            received.extend(heard)

    queue_id = await api.create_queue(claim_ttl_seconds=600, message="Hello")
    inside, leaver, buyer, idler, late, unlucky = [await api.join(queue_id) for _ in range(6)]
    await hear(
        buyer,
        *(api.delete(f"/tickets/{leaver['id']}"), "position_changed"),
        *(api.release(inside), "admitted"),
        api.change(queue_id, session_ttl_seconds=1),
        api.post(f"/queues/{queue_id}/pause"),
        *(api.post(f"/tickets/{buyer['id']}/complete"), "completed"),
    )
    await hear(unlucky, api.delete(f"/tickets/{unlucky['id']}"), "cancelled")
    await hear(
        idler,
        *(api.post(f"/queues/{queue_id}/resume"), "admitted"),
        *(api.change(queue_id, capacity=0), "session_expired"),
    )
    await api.delete(f"/tickets/{late['id']}")
    await hear(await api.join(queue_id), api.change(queue_id, ticket_ttl_seconds=1), "expired")

    for message in received:
        validate(document, socket["x-receives"], message)
    kinds = [
        resolve(document, each)["properties"]["type"]
        for each in resolve(document, socket["x-receives"])["anyOf"]
    ]
    described = {name for kind in kinds for name in kind.get("enum") or [kind["const"]]}
    assert {message["type"] for message in received} == described
    with pytest.raises(ValidationError):
        validate(document, socket["x-receives"], received[0] | {"surprise": 1})


async def test_webhooks_and_pushes(api, document, dispatch, services, receiver, fcm, apns):
    dispatch.start()
    await save_credentials(api, "fcm", "apns")
    await add_webhook(api, receiver, *get_args(EventType))
    queue_id = await api.create_queue(mode="operator", claim_ttl_seconds=600)
    tickets = [await api.join(queue_id, subject=str(n), metadata={"seat": n}) for n in range(6)]
    # The last one starts just behind the milestone of 50.
    await fill(services, api, queue_id, 45)
    tickets.append(await api.join(queue_id))
    for ticket in (tickets[0], tickets[1], tickets[-1]):
        for platform in ("fcm", "apns"):
            await api.put(f"/tickets/{ticket['id']}/devices/{platform}", json=phone(platform))

    def pushed(kind):
        return all(any(each.data["type"] == kind for each in p.received) for p in (fcm, apns))

    body_of(await api.post(f"/queues/{queue_id}/call-next", json={"count": 5, "label": "Desk 3"}))
    await eventually(lambda: pushed("admitted") and pushed("position_changed"))
    await api.delete(f"/tickets/{tickets[0]['id']}")
    await api.post(f"/tickets/{tickets[1]['id']}/complete")
    await api.change(queue_id, session_ttl_seconds=1)
    await api.put(f"/tickets/{tickets[5]['id']}/devices/fcm", json=phone("fcm"))
    await api.put(f"/tickets/{tickets[5]['id']}/devices/apns", json=phone("apns"))
    await api.post(f"/queues/{queue_id}/call-next")
    await api.change(queue_id, ticket_ttl_seconds=1)
    push = document["x-push"]["schema"]
    kinds = set(resolve(document, push)["properties"]["type"]["enum"]) - {"turn_near"}
    await eventually(lambda: all(map(pushed, kinds)))
    await eventually(
        lambda: {r.json["type"] for r in receiver.received} == set(get_args(EventType))
    )

    for each in fcm.received + apns.received:
        validate(document, push, each.data)
    webhook = document["webhooks"]["event"]["post"]
    for request in receiver.received:
        body = webhook["requestBody"]["content"][request.headers["content-type"]]
        validate(document, body["schema"], request.json)
        assert {each["name"] for each in webhook["parameters"]} <= request.headers.keys()
