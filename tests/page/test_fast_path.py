"""The page, its status and its logo, from a worker with the fast paths and from one without."""

from itertools import product

from tests.page.samples import BADGE
from tests.support.api import Api
from tests.support.worker import worker_on

PATHS = ["", "?", "?lang=hr", "?returnTo=https://shop.example/a%20b", "?returnTo=/", "?preview=x"]
PATHS += ["?preview=paused", "/status", "/status?x=1", "/logo", "/logo?v=old"]
HEADERS = [{}, {"Accept-Encoding": "identity"}, {"Accept-Language": "de"}]


def comparable(reply):
    headers = {name: value for name, value in reply.headers.items() if name != "date"}
    return reply.status_code, headers, reply.content.partition(b'"serverTime"')[0]


async def test_it_answers_as_the_plain_way_does(deployment, api, tenant):
    await api.put("/branding", json={"logo": BADGE})
    known = await api.create_queue(allowed_origins=["https://shop.example"])
    statuses = set()
    async with (
        worker_on(deployment) as fast,
        worker_on(deployment, fast=False) as plain,
        Api(fast.url, tenant) as ours,
        Api(plain.url, tenant) as theirs,
    ):
        for queue_id, path, headers in product([known, f"q{'0' * 16}"], PATHS, HEADERS):
            replies = [
                await each.get(f"/wait/{queue_id}{path}", headers=headers)
                for each in (ours, theirs)
            ]
            assert comparable(replies[0]) == comparable(replies[1]), (path, headers)
            statuses.add(replies[0].status_code)
    assert statuses == {200, 404, 422}
