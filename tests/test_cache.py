import asyncio
from itertools import count

import pytest

from waiting_room.cache import Cache
from waiting_room.errors import Unavailable


def counting_cache(may_finish, **options):
    loads = count(1)

    async def load(name):
        number = next(loads)
        await may_finish.wait()
        if name == "broken":
            raise OSError(number)
        return number

    return Cache(load, ttl_seconds=60, **options)


@pytest.fixture
def at_once():
    event = asyncio.Event()
    event.set()
    return event


async def test_callers_share_a_load_and_the_oldest_entry_makes_room(at_once):
    cache = counting_cache(at_once, size=2)
    assert await asyncio.gather(*map(cache.get, "aaabc")) == [1, 1, 1, 2, 3]
    assert [await cache.get(name) for name in "ca"] == [3, 4]


async def test_a_failure_is_not_kept(at_once):
    cache = counting_cache(at_once)
    for number in "12":
        with pytest.raises(OSError, match=number):
            await cache.get("broken")


async def test_a_caller_who_needs_a_fresh_value_does_not_take_an_earlier_load():
    cache = counting_cache(may_finish := asyncio.Event())
    early = asyncio.create_task(cache.get("a"))
    await asyncio.sleep(0.01)
    late = asyncio.create_task(cache.get("a", max_age_seconds=0))
    await asyncio.sleep(0.01)
    may_finish.set()
    assert (await early, await late) == (1, 2)


@pytest.mark.parametrize("recovers", [True, False])
async def test_a_late_caller_does_not_take_the_first_callers_deadline(recovers):
    loads, timed_out, ended = count(1), asyncio.Event(), asyncio.Event()

    async def load(_):
        if next(loads) == 1:
            await timed_out.wait()
            raise Unavailable("No answer in time.")
        return "value" if recovers else await ended.wait()

    cache = Cache(load, ttl_seconds=60)
    early = asyncio.create_task(cache.get("a"))
    await asyncio.sleep(0.3)
    late = asyncio.create_task(cache.get("a"))
    await asyncio.sleep(0)
    timed_out.set()
    first, second = await asyncio.gather(early, late, return_exceptions=True)
    ended.set()
    assert (first.status, second) == (503, "value" if recovers else first)
