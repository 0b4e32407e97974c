"""The same requests go to the gate of a worker with the fast paths and of one without."""

import re
from collections import Counter
from random import Random

import pytest

from tests.support.api import Api, body_of
from tests.support.mutations import mutate
from tests.support.worker import worker_on
from tests.web.fuzz.test_fast_http import LAST, converse
from waiting_room.cache import Recent

TARGETS = ["/", "/pay?a=1", "/robots.txt", "/open/a ", "/open/../pay", "/?wr_check=1", "x", ""]
EXTRA_HEADERS = [
    *[""] * 16,
    "Connection: close\r\n",
    "connection: keep-alive\r\n",
    "Cookie: second=1\r\n",
    "cookie: second=1\r\n",
    "X-Session-Token: junk\r\n",
    "Content-Length: 0\r\n",
    "X-Forwarded-Method: OPTIONS\r\nAccess-Control-Request-Method: PUT\r\nOrigin: https://a.example\r\n",
    "X-Waiting-Room-Url: https://a.example/open/b\r\n",
    "X-Waiting-Room-Url: https://a.example?wr_check=1\r\n",
    "X-Waiting-Room-Url: https://a.example/pay\r\n",
]


def comparable(replies):
    """Each newcomer's cookie is distinct, and each yes renews a session."""
    return [
        (status, {re.sub(rb"(=hold|expires: 2)[^;]*", rb"\1", each) for each in headers}, body)
        for status, headers, body in replies
    ]


@pytest.mark.parametrize("always_on", [False, True])
async def test_the_fast_gate_answers_as_the_route_does(
    deployment, tenant, service, rounds, always_on
):
    random, statuses = Random(5), Counter()
    async with (
        worker_on(deployment) as fast,
        worker_on(deployment, fast=False) as plain,
        Api(plain.url, tenant) as api,
    ):
        queue_id = await api.create_queue(
            capacity=3,
            alwaysOn=always_on,
            allowedOrigins=["https://a.example"],
            openPaths=["/open/*", "/robots.txt"],
        )
        key = body_of(await api.post("/keys", json={"kind": "site"}), 201)["key"]
        ended, named = await api.join(queue_id), await api.join(queue_id, subject="ana ž")
        await api.release(ended)
        tokens = [*[named["sessionToken"]] * 6, ended["sessionToken"], ended["ticketToken"], "a.b"]
        options = [*["", "?redirect=true"] * 3, "?subject=ivo", "?again=true", "?middleware=true"]

        def make():
            cookies = [f"wr_session_{queue_id}={random.choice(tokens)}", "own=1"]
            request = (
                f"GET /gate/{queue_id}{random.choice(options)} HTTP/1.1\r\nHost: a\r\n"
                f"X-Waiting-Room-Key: {key}\r\nX-Forwarded-Host: a.example\r\n"
                f"X-Forwarded-Uri: {random.choice(TARGETS)}\r\nAccept: text/html\r\n"
                f"Cookie: {'; '.join(random.choices(cookies, k=2))}\r\n"
                f"{random.choice(EXTRA_HEADERS)}"
            ).encode()
            head = mutate(random, request[:-2]) if random.random() < 0.1 else request[:-2]
            return head + b"\r\n\r\n"

        for _ in range(100 * rounds):
            reads = [make() for _ in range(random.randrange(1, 4))]
            reads = [b"".join(reads)] if random.random() < 0.1 else reads
            ours, theirs = [await converse(each.port, [*reads, LAST]) for each in (fast, plain)]
            assert comparable(ours) == comparable(theirs), reads
            statuses.update(reply[0] for reply in ours)
    assert set(statuses) >= {200, 302, 307, 400, 401}
    assert max(statuses) < 500


async def test_long_cookies_are_served_and_not_remembered(deployment, tenant, service, monkeypatch):
    kept, put = [], Recent.put
    monkeypatch.setattr(Recent, "put", lambda *args: (kept.append(args[1]), put(*args)))
    async with worker_on(deployment) as worker, Api(worker.url, tenant) as api:
        queue_id = await api.create_queue()
        cookie = f"wr_session_{queue_id}={(await api.join(queue_id))['sessionToken']}"
        for own in ["; own=" + "x" * 4000, ""] * 3:
            request = f"GET /gate/{queue_id} HTTP/1.1\r\nHost: a\r\nCookie: {cookie}{own}\r\n\r\n"
            assert (await converse(worker.port, [request.encode(), LAST]))[0][0] == 200
    assert {key[2] for key in kept if len(key) == 3} == {cookie.encode()}
