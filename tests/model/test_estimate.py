import random

import pytest

from waiting_room.model.estimate import STOPPED, Estimator


def outlook(seconds=100, leaving=1e-12, turnovers=tuple(k / 8 for k in range(1, 17))):
    return " ".join(map(str, (seconds, 0.1, 0.5, leaving, 600, *turnovers)))


@pytest.mark.parametrize(
    ("slots", "taken", "per_minute", "position", "seconds"),
    [
        (10, 10, None, 8, 75),
        (10, 10, None, 101, 1005),
        (10, 7, None, 3, 0),
        (10, 7, None, 11, 75),
        (10, 20, None, 8, 125),
        (10, 10, 2, 8, 240),
    ],
)
def test_the_wait_follows_the_slots_and_the_pace(slots, taken, per_minute, position, seconds):
    assert Estimator(outlook(), slots, taken, per_minute).at(position)[0] == seconds


def test_leavers_shorten_a_long_wait():
    # ln(1 + 0.001 * 1005) / 0.001
    assert Estimator(outlook(leaving=0.001), 10, 10, None).at(101)[0] == 696


def test_the_last_position_within_a_time():
    estimator = Estimator(outlook(), 10, 7, None)
    assert [estimator.last_position_within(each) for each in (0, 74, 75, 300)] == [3, 10, 11, 33]
    assert Estimator(None, 10, 7, None).last_position_within(300) == 3
    assert Estimator(outlook(), 10, 10, 2).last_position_within(29) == 0
    assert STOPPED.last_position_within(300) == 0


@pytest.mark.parametrize("seed", range(40))
def test_an_estimate_lies_in_its_range_and_grows_with_the_position(seed):
    chance = random.Random(seed)
    steps = [chance.choice((0, chance.random() / 2)) for _ in range(16)]
    turnovers = [sum(steps[: k + 1]) for k in range(16)]
    text = outlook(chance.uniform(1, 600), 10 ** chance.uniform(-8, -1), turnovers)
    slots, pace = chance.choice((None, 1, 7, 50)), chance.choice((None, 1, 100))
    estimator = Estimator(text, slots, chance.randrange(60), pace)
    told = [estimator.at(position) for position in range(1, 400)]
    assert all(0 <= low <= seconds <= high for seconds, (low, high) in told)
    waits = [seconds for seconds, _ in told]
    assert waits == sorted(waits)
    last = estimator.last_position_within(waits[200])
    assert estimator.at(last)[0] == waits[200] < estimator.at(last + 1)[0]
