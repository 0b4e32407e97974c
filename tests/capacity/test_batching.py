"""Each request of a batch has its own deadline. The loop's clock moves only while all wait."""

import asyncio
from types import SimpleNamespace

from waiting_room.capacity import batching
from waiting_room.errors import Unavailable


def answers(monkeypatch, arrivals, call_seconds):
    """When each request is answered and whether it was served, and what each call was sent."""
    loop, now, sent = asyncio.SelectorEventLoop(), [0.0], []
    loop.time = lambda: now[0]

    def skip(timeout):
        now[0] += timeout
        return []

    monkeypatch.setattr(loop._selector, "select", skip)
    monkeypatch.setattr(batching, "time", SimpleNamespace(monotonic=loop.time))

    async def run(_tenant, _queue, items, timeout_seconds):
        seconds = call_seconds[len(sent)]
        sent.append(items)
        await asyncio.sleep(min(seconds, timeout_seconds))
        if seconds > timeout_seconds:
            raise Unavailable("No answer in time.")
        return items

    async def ask(batcher, arrival):
        await asyncio.sleep(arrival)
        try:
            assert await batcher.ask("tenant", "queue", arrival) == arrival
        except Unavailable:
            return round(now[0], 3), 503
        return round(now[0], 3), 200

    async def main():
        batcher = batching.Batcher(run)
        return await asyncio.gather(*(ask(batcher, arrival) for arrival in arrivals))

    try:
        return loop.run_until_complete(main()), sent
    finally:
        loop.close()


def test_a_young_request_is_served_after_a_stall_and_an_overdue_one_is_not_sent(monkeypatch):
    replies, sent = answers(monkeypatch, [0, 0.01, 1.78], [9, 0.1])
    assert replies == [(1.8, 503), (1.8, 503), (1.9, 200)]
    assert sent == [[0], [1.78]]


def test_older_requests_give_up_on_time_while_the_call_goes_on(monkeypatch):
    replies, _ = answers(monkeypatch, [0, 0.2, 0.5, 1.2, 1.78], [9, 1])
    assert replies == [(1.8, 503), (2, 503), (2.3, 503), (2.8, 200), (2.8, 200)]


def test_no_request_outlasts_its_deadline(monkeypatch):
    replies, _ = answers(monkeypatch, [0, 0.2, 1.78], [9, 9])
    assert replies == [(1.8, 503), (2, 503), (3.58, 503)]
