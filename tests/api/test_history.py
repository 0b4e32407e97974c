import asyncio

from tests.support.api import body_of


async def test_pages_have_no_gap_and_no_repeat_while_tickets_change(api):
    queue_id = await api.create_queue(capacity=0)
    tickets = [await api.join(queue_id) for _ in range(30)]
    await api.events(queue_id, at_least=30)
    seen, cursors, written = {"tickets": [], "events": []}, {}, 30

    for turn in range(5):
        for name, items in seen.items():
            query = {"limit": 6} | cursors.get(name, {})
            page = body_of(await api.get(f"/queues/{queue_id}/{name}", params=query))
            items += page["data"]
            cursors[name] = {"cursor": page["nextCursor"]}
        for leaver in tickets[turn], tickets[29 - turn]:
            await api.delete(f"/tickets/{leaver['id']}")
        tickets.append(await api.join(queue_id))
        events = await api.events(queue_id, at_least=(written := written + 3))

    assert [each["id"] for each in seen["tickets"]] == [each["id"] for each in tickets[:30]]
    assert seen["events"] == events[:30]
    assert len({event["id"] for event in events}) == written


async def test_history_is_filtered_and_holds_no_token(api):
    queue_id = await api.create_queue()
    first, second, _ = [await api.join(queue_id, subject=name) for name in "abc"]
    await api.release(first)
    await api.events(queue_id, at_least=6)

    async def ids(**query):
        return [each["id"] for each in await api.all_of(f"/queues/{queue_id}/tickets", **query)]

    assert await ids(subject="a") == await ids(status="completed") == [first["id"]]
    assert await ids(subject="b", status="admitted") == [second["id"]]
    assert await ids(subject="a", status="waiting") == []
    replies = await asyncio.gather(
        *(api.get(f"/queues/{queue_id}/{n}") for n in ("tickets", "events"))
    )
    assert all("eyJ" not in reply.text and "Token" not in reply.text for reply in replies)
