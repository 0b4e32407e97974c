"""The whole story, over real sockets, against two instances."""

import asyncio
import signal
from collections import Counter

from tests.support.api import Api, bearer, body_of, eventually, problem_of


async def test_a_fan_joins_on_one_instance_and_is_admitted_through_the_other(api, second_api):
    queue_id = await api.create_queue(capacity=1)
    app_key = bearer(api.tenant.publishable_key)

    async def join(through):
        return body_of(await through.post(f"/queues/{queue_id}/tickets", headers=app_key), 201)

    first, second, third = await join(api), await join(second_api), await join(api)
    assert [(each["status"], each["position"]) for each in (first, second, third)] == [
        ("admitted", None),
        ("waiting", 1),
        ("waiting", 2),
    ]

    async with api.socket(second) as next_up, second_api.socket(third) as behind:
        assert (await next_up.until("state"))["position"] == 1
        assert (await behind.until("state"))["position"] == 2
        assert body_of(await second_api.access(first, queueId=queue_id))["ticketId"] == first["id"]

        await second_api.release(first)
        admitted = await next_up.until("admitted")
        await behind.until("position_changed", position=1, waiting=1)
        assert problem_of(await api.access(first)) == (410, "session_ended")
        assert body_of(await second_api.access(admitted, queueId=queue_id)) == {
            "ticketId": second["id"],
            "queueId": queue_id,
            "tenantId": api.tenant.id,
            "subject": None,
            "sessionExpiresAt": admitted["sessionExpiresAt"],
        }

        await api.release(admitted)
        await next_up.until("completed")
        assert await next_up.close_code() == 1000
        await behind.until("admitted")

    names = {first["id"]: "first", second["id"]: "second", third["id"]: "third"}
    events = await second_api.events(queue_id, at_least=8)
    assert [(names[event["data"]["ticketId"]], event["type"]) for event in events] == [
        ("first", "ticket.joined"),
        ("first", "ticket.admitted"),
        ("second", "ticket.joined"),
        ("third", "ticket.joined"),
        ("first", "ticket.completed"),
        ("second", "ticket.admitted"),
        ("second", "ticket.completed"),
        ("third", "ticket.admitted"),
    ]
    assert (await api.poll(first))["status"] == "completed"


async def test_a_crowd_on_two_instances_breaks_neither_the_cap_nor_the_order(api, second_api):
    capacity, crowd = 5, 150
    queue_id = await api.create_queue(capacity=capacity)
    instances = (api, second_api)
    inside, most_inside = set(), 0

    async def visit(number):
        nonlocal most_inside
        # Two devices of one person race for the place.
        one, other = await asyncio.gather(
            *(each.join(queue_id, subject=f"fan-{number}") for each in instances)
        )
        assert one["id"] == other["id"]
        async with instances[number % 2].socket(one) as socket:
            while (ticket := await socket.receive()).get("status") != "admitted":
                pass
        inside.add(number)
        most_inside = max(most_inside, len(inside))
        body_of(await instances[(number + 1) % 2].access(ticket))
        inside.remove(number)
        await asyncio.gather(*(each.release(ticket) for each in instances))

    at_once = asyncio.Semaphore(40)

    async def take_turn(number):
        async with at_once:
            await visit(number)

    await asyncio.gather(*map(take_turn, range(crowd)))

    events = await api.events(queue_id, at_least=3 * crowd, limit=1000)
    live, most_live, order = 0, 0, {"ticket.joined": [], "ticket.admitted": []}
    for event in events:
        order.get(event["type"], []).append(event["data"]["ticketId"])
        live += {"ticket.admitted": 1, "ticket.completed": -1}.get(event["type"], 0)
        most_live = max(most_live, live)
    assert Counter(event["type"] for event in events) == {
        f"ticket.{kind}": crowd for kind in ("joined", "admitted", "completed")
    }
    assert most_inside <= most_live == capacity
    assert order["ticket.admitted"] == order["ticket.joined"]


async def test_stopping_the_service_and_its_valkey_loses_no_place_and_no_session(own_deployment):
    with own_deployment.instance() as instance:
        async with Api(instance.url, own_deployment.create_tenant()) as api:
            queue_id = await api.create_queue()
            inside, *line = [await api.join(queue_id, subject=f"fan-{n}") for n in range(4)]
            assert instance.stop(signal.SIGTERM) == 0
            own_deployment.valkey.stop()
            own_deployment.valkey.start()
            instance.start()

            async def is_let_in():
                return (await api.access(inside)).status_code == 200

            await eventually(is_let_in)
            assert [(await api.poll(ticket))["position"] for ticket in line] == [1, 2, 3]
            assert (await api.join(queue_id, subject="fan-2"))["id"] == line[1]["id"]
            await api.release(inside)
            assert (await api.poll(line[0]))["status"] == "admitted"
