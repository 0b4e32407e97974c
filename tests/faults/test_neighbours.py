"""One tenant's huge queue does not starve another's. bench/neighbours.py has the figures."""

import asyncio

from tests.faults.rig import FINISH, until_serving
from tests.support.api import Api, body_of, eventually, problem_of
from tests.support.inspecting import sql
from waiting_room.capacity.engine import Join
from waiting_room.model.queue import QueueSettings

CROWD = 30_000
IDLE = 400


async def test_a_small_queue_is_served_swept_recorded_and_restored_beside_a_huge_one(rig, api):
    huge = await api.create_queue(capacity=0)

    async def fill(services):
        for _ in range(CROWD // 200):
            joins = (
                services.engine.join(api.tenant.id, huge, Join(by_backend=True)) for _ in range(200)
            )
            await asyncio.gather(*joins)

    rig.deployment.run(fill)
    await rig.until_recorded(huge)
    async with Api(api.url, rig.deployment.create_tenant()) as neighbour:
        small = await neighbour.create_queue(capacity=0)
        ticket = await neighbour.join(small)
        await rig.until_recorded(small)

        rig.proxy.hold(huge.encode(), FINISH)
        rig.valkey.flush()
        assert (await until_serving(neighbour, small))["waiting"] == 1
        assert problem_of(await api.get(f"/queues/{huge}/stats")) == (503, "unavailable")
        rig.proxy.mend()
        assert (await until_serving(api, huge))["waiting"] == CROWD

        # Slow round trips make the huge line take many seconds, however fast the machine is.
        rig.proxy.delay(0.1)
        body_of(await api.post(f"/queues/{huge}/close"))
        await neighbour.change(small, capacity=1, session_ttl_seconds=1)
        events = await neighbour.events(small, at_least=3, ticketId=ticket["id"])
        assert events[-1]["type"] == "ticket.session_expired"
        assert 0 < (await api.stats(huge))["waiting"] < CROWD


async def test_a_queue_that_is_asked_for_is_restored_before_idle_ones(rig, api):
    async def create_idle(services):
        settings = QueueSettings(name="Idle", capacity=1)
        for _ in range(IDLE // 10):
            await asyncio.gather(
                *(services.queues.create(api.tenant.id, settings) for _ in range(10))
            )

    async with Api(api.url, rig.deployment.create_tenant()) as neighbour:
        live = await neighbour.create_queue(capacity=0)
        await neighbour.join(live)
        await rig.until_recorded(live)
        rig.deployment.run(create_idle)
        # So that the live queue is last in the order of activity too.
        await sql(
            rig.deployment,
            "UPDATE queues SET relayed_seq = 4e15 WHERE tenant_id = $1",
            api.tenant.id,
        )

        def restored():
            return [line["queue_id"] for line in rig.instance.logged("queue_restored")][before:]

        before = len(rig.instance.logged("queue_restored"))
        rig.valkey.flush()
        await eventually(restored)
        assert (await until_serving(neighbour, live))["waiting"] == 1
        assert restored().index(live) < IDLE // 3
