"""Work on more tickets than one script call takes."""

import asyncio

import pytest

from waiting_room.capacity.scripts import queue_keys
from waiting_room.capacity.sweeper import FAR_AHEAD_RECORDS, MAX_REST_SECONDS, rest_after
from waiting_room.model.ids import member_of

DEVICE = {"installation_id": "1", "platform": "fcm", "token": "phone", "digest": "d"}


async def test_a_line_of_many_batches_is_admitted_and_closed_in_order_and_leaves_nothing(rig):
    await rig.create(capacity=0)
    joins = (rig.join(subject=f"fan-{number}", device=DEVICE) for number in range(580))
    members = [member_of(ticket_id) for ticket_id in await asyncio.gather(*joins)]
    await rig.change(capacity=250)
    await rig.steer("close", reason="sold_out")
    await rig.sweep()

    events = [(member, kind) for _, member, kind in await rig.events() if kind != "joined"]
    assert events == list(zip(members, ["admitted"] * 250 + ["cancelled"] * 330, strict=True))
    _, waiting, _, presence, _, subjects, _, milestones, *_ = queue_keys(rig.queue_id)
    assert await rig.valkey.command("EXISTS", waiting, presence, milestones) == 0
    assert await rig.valkey.command("HLEN", subjects) == 250


async def test_the_sweeper_rests_only_where_haste_gains_nothing(rig):
    await rig.create(capacity=0)
    await asyncio.gather(*(rig.join() for _ in range(500)))
    swept = await rig.control.sweep(rig.queue_id, None)
    assert rest_after(swept, 0.002) == 0
    assert rest_after(swept._replace(backlog=FAR_AHEAD_RECORDS + 1), 0.002) == 0.002

    await rig.steer("close")
    swept = await rig.control.sweep(rig.queue_id, None)
    assert (swept.due_in_ms, rest_after(swept, 0.002)) == (0, pytest.approx(0.006))
    assert rest_after(swept, 1) == MAX_REST_SECONDS
