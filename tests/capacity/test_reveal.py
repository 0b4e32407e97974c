"""Whatever Valkey loses, a seed that anybody could have read is not drawn with again."""

import pytest

from tests.capacity.rig import at
from waiting_room.capacity.restoration import Restoration
from waiting_room.capacity.scripts import queue_keys

SCHEDULE = {"capacity": 0, "pre_queue_opens_at": at(0), "opens_at": at(600)}


async def levers(rig):
    """As history would have them after a relay."""
    details = [detail[0] for _, _, _, _, *detail in await rig.records() if detail]
    return [detail["levers"] for detail in details if "levers" in detail][-1]


@pytest.fixture(params=["emptied", "rolled back"])
def keep(request, rig):
    """Notes what survives. Returns a function that loses the rest, and restores the queue."""

    async def keep():
        kept_levers, keys = await levers(rig), queue_keys(rig.queue_id)
        dumps = {key: await rig.valkey.command("DUMP", key) for key in keys}

        async def lose():
            await rig.valkey.command("DEL", *keys)
            restoration = Restoration(rig.scripts, rig.queue_id)
            for key, dump in dumps.items():
                if dump and request.param == "rolled back":
                    await rig.valkey.command("RESTORE", key, 0, dump)
            await restoration.begin(1)
            if request.param == "emptied":
                await restoration.wipe(rig.version, kept_levers, {}, 0)
            await restoration.finish(rig.version, 1)
            return await rig.describe()

        return lose

    return keep


async def test_the_read_that_shows_the_seed_records_it(rig):
    await rig.create(**SCHEDULE)
    await rig.set_clock(600)
    assert (await rig.describe()).draw_seed == rig.seed
    await rig.describe()
    kinds = [kind for _, kind, *_ in await rig.records()]
    assert kinds == ["queue.draw_committed", "queue.draw_revealed", "queue.opened"]


@pytest.mark.parametrize("opening", ["on time", "early", "brought forward"])
async def test_a_lost_reveal_is_still_final(rig, keep, opening):
    await rig.create(**SCHEDULE)
    seed, lose = rig.seed, await keep()
    await rig.set_clock(100)
    if opening == "on time":
        await rig.set_clock(600)
    else:
        await rig.change(opens_at=at(50 if opening == "early" else 150))
        await rig.set_clock(200)
    opened = await rig.describe()
    assert opened.draw_seed == seed
    await rig.change(opens_at=at(1200))
    published = (await rig.describe()).draw_commitment

    after = await lose()
    assert (after.snapshot.status, after.draw_seed) == ("prequeue", None)
    assert after.draw_commitment == published != opened.draw_commitment


@pytest.mark.parametrize("is_recorded", [True, False])
async def test_a_postponement_keeps_the_draw_through_a_loss(rig, keep, is_recorded):
    await rig.create(**SCHEDULE)
    commitment = (await rig.describe()).draw_commitment
    await rig.change(message="Soon")
    lose = await keep()
    await rig.change(opens_at=at(1200))
    if is_recorded:
        lose = await keep()
        await rig.set_clock(900)
    after = await lose()
    assert (after.snapshot.status, after.draw_commitment) == ("prequeue", commitment)


async def test_a_recorded_opening_outlives_a_loss_and_an_earlier_clock(rig, keep):
    await rig.create(**SCHEDULE)
    await rig.set_clock(600)
    await rig.sweep()
    lose = await keep()
    await rig.set_clock(590)
    assert (await lose()).snapshot.status == "open"
