from waiting_room.history.estimates import estimates_of, tallies_of

PACED = {
    "now_ms": 0, "tenant_id": "", "mode": "capacity", "status": "open", "waiting": 9, "active": 0,
    "longest_poll_seconds": 30, "abandon_after_ms": 1000, "capacity": 100, "admit_per_minute": 1,
}  # fmt: skip


def tallies(waited_seconds, visitors, **queue):
    """Of people who were told 120 s, within 60 to 120."""
    told = {"queue": PACED | queue, "position": 2, "waited_ms": waited_seconds * 1000}
    return [(*tally, visitors) for tally in tallies_of(told)]


def test_each_sample_counts_for_the_visitors_that_it_stands_for():
    counts = [*tallies(100, 2), *tallies(240, 2), *tallies(200, 1), *tallies(0, 1)]
    assert estimates_of(counts).model_dump() == {
        "visitors": 6,
        "medianError": 0.4,
        "bias": -0.4,
        "withinRange": 0.333,
    }


def test_nobody_counts_who_was_told_nothing():
    assert estimates_of([*tallies(100, 1, status="paused"), ("wait", "100", 1)]) is None
