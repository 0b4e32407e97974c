"""Which queues go to the relay together, and what becomes of those that it leaves."""

import asyncio

from waiting_room.errors import Unavailable
from waiting_room.history.group_relay import Remainder
from waiting_room.runtime.groups import GROUP_SIZE, TENANT_SHARE, Groups


async def groups_of(waiting, *outcomes):
    """Returns the group that met each outcome, and the queues that were sent on alone."""
    taken, alone, done = [], [], asyncio.Event()

    async def relay_group(queue_ids):
        taken.append(queue_ids)
        if len(taken) == len(outcomes):
            done.set()
            await asyncio.Event().wait()
        if isinstance(outcome := outcomes[len(taken) - 1], Exception):
            raise outcome
        return outcome

    groups = Groups(relay_group, alone.append)
    for tenant_id, queue_id in waiting:
        groups.add(tenant_id, queue_id)
    task = asyncio.create_task(groups.run())
    await asyncio.wait_for(done.wait(), 30)
    task.cancel()
    return taken, alone


async def test_a_tenant_with_many_queues_does_not_keep_another_waiting():
    many = [f"big-{number}" for number in range(1000)]
    waiting = [*(("big", each) for each in many), ("small", "shop"), ("small", "shop")]
    [first, second], _ = await groups_of(waiting, Remainder(), Remainder())
    assert first == [many[0], "shop", *many[1:TENANT_SHARE]]
    assert second == many[TENANT_SHARE : 2 * TENANT_SHARE]


async def test_tenants_that_did_not_fit_go_first_in_the_next_group():
    waiting = [(tenant, f"{tenant}{name}") for name in "ab" for tenant in range(GROUP_SIZE + 1)]
    [first, second], _ = await groups_of(waiting, Remainder(), Remainder())
    assert first == [f"{tenant}a" for tenant in range(GROUP_SIZE)]
    assert second[:2] == [f"{GROUP_SIZE}a", "0b"]


async def test_no_queue_is_dropped_in_an_outage_or_while_it_is_locked():
    waiting = [("t", "locked"), ("t", "odd"), ("t", "sound")]
    outcomes = Unavailable("down"), Remainder(again={"locked"}, alone={"odd"}), Remainder()
    taken, alone = await groups_of(waiting, *outcomes)
    assert [sorted(each) for each in taken] == [["locked", "odd", "sound"]] * 2 + [["locked"]]
    assert alone == ["odd"]
