import asyncio
import hashlib
import statistics
from collections import Counter

from tests.capacity.rig import TENANT, at

SCHEDULE = {"capacity": 0, "pre_queue_opens_at": at(0), "opens_at": at(600)}


async def positions(rig, ticket_ids):
    watching = (rig.engine.watch(TENANT, ticket_id) for ticket_id in ticket_ids)
    return [ticket_state.position for ticket_state in await asyncio.gather(*watching)]


async def test_arriving_early_in_the_pre_queue_gives_no_advantage(rig):
    crowd, draws, fifths = 500, 12, 5
    correlations, table = [], Counter()
    for draw in range(draws):
        await rig.create(seed=f"seed-{draw}", **SCHEDULE)
        tickets = []
        for start in range(0, crowd, 50):
            await rig.set_clock(start)
            fans = range(start, start + 50)
            tickets += await asyncio.gather(*(rig.join(subject=f"fan-{n}") for n in fans))
        await rig.set_clock(600)
        drawn = await positions(rig, tickets)
        assert sorted(drawn) == list(range(1, crowd + 1))
        correlations.append(statistics.correlation(range(crowd), drawn))
        table.update((n * fifths // crowd, (p - 1) * fifths // crowd) for n, p in enumerate(drawn))

    # Both bounds are where a fair draw would fail once in a thousand choices of seeds.
    assert abs(statistics.mean(correlations)) < 3.3 / (crowd * draws) ** 0.5
    expected = crowd * draws / fifths**2
    assert len(table) == fifths**2
    assert sum((seen - expected) ** 2 / expected for seen in table.values()) < 39.3


async def test_a_subject_that_leaves_and_rejoins_draws_the_same_place(rig):
    await rig.create(**SCHEDULE)
    first = await rig.join(subject="fan")
    place = (await rig.read(first)).ticket.place
    await rig.engine.cancel(TENANT, first, "left")
    await rig.change(opens_at=at(900), message="Delayed")
    second = await rig.join(subject="fan")
    assert second != first
    assert (await rig.read(second)).ticket.place == place


async def test_later_arrivals_go_behind_the_draw_in_order_unless_they_have_priority(rig):
    await rig.create(**SCHEDULE)
    drawn = [await rig.join() for _ in range(20)]
    assert await positions(rig, drawn) == [None] * 20
    await rig.set_clock(600)
    late = [await rig.join(), await rig.join(), await rig.join(priority=1)]
    assert await positions(rig, late) == [22, 23, 1]


async def test_a_revealed_seed_is_never_used_again(rig):
    await rig.create(**SCHEDULE)
    before = await rig.describe()
    early = await rig.join()
    await rig.set_clock(600)
    opened = await rig.describe()
    assert before.draw_seed is None
    assert hashlib.sha256(opened.draw_seed.encode()).hexdigest() == before.draw_commitment

    await rig.change(opens_at=at(1200))
    again = await rig.describe()
    assert (again.snapshot.status, again.draw_seed) == ("prequeue", None)
    assert again.draw_commitment != before.draw_commitment
    for _ in range(20):
        await rig.join()
    await rig.set_clock(1200)
    assert await positions(rig, [early]) == [1]
