"""Maintenance sleeps until a deadline, so whatever may bring one forward must wake it."""

import pytest
from valkey.asyncio import Valkey

from waiting_room.capacity.scripts import WAKE_CHANNEL


@pytest.fixture
async def wake_ups(rig):
    """Counts those since it was last called."""
    async with Valkey.from_url(rig.url) as valkey, valkey.pubsub() as channel:
        await channel.subscribe(WAKE_CHANNEL)
        await channel.get_message(timeout=30)

        async def count():
            await valkey.publish(WAKE_CHANNEL, "end")
            heard = 0
            while (message := await channel.get_message(timeout=30))["data"] != b"end":
                heard += message["data"].decode() == rig.queue_id
            return heard

        yield count


async def test_sessions_alone_ask_for_no_sweep_before_their_first_deadline(rig):
    await rig.create(capacity=1, session_ttl_seconds=900)
    await rig.join()
    assert await rig.sweep() == 900
    await rig.join()
    assert await rig.sweep() == 5


async def test_the_first_record_after_a_sweep_wakes_even_while_history_is_behind(rig, wake_ups):
    await rig.create(capacity=5)
    await rig.join()
    await rig.sweep()
    await wake_ups()
    await rig.join()
    await rig.join()
    assert await wake_ups() == 1
    await rig.sweep()
    await rig.relay()
    assert await wake_ups() == 0


async def test_records_that_leave_before_any_sweep_has_seen_them_wake_it(rig, wake_ups):
    await rig.create(capacity=5)
    await rig.join()
    await wake_ups()
    await rig.relay()
    assert await wake_ups() == 1


async def test_a_deleted_queue_is_swept_until_history_has_its_last_record(rig):
    await rig.create(capacity=5)
    await rig.steer("delete")
    assert await rig.sweep() == 0.2
    await rig.relay()
    assert await rig.sweep() is None
