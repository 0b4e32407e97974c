"""The same bytes go to a worker with the fast paths and to one without."""

import asyncio
import json
import re
from collections import Counter
from random import Random

from tests.support.api import Api
from tests.support.mutations import mutate, split
from tests.support.worker import raw_client, read_to_end, worker_on

LAST = b"GET /healthz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
EXTRA_HEADERS = [
    *[""] * 12,
    "Origin: https://shop.example\r\n",
    "Origin: https://other.example\r\n",
    "Authorization: Bearer second\r\n",
    "Idempotency-Key: short\r\n",
    "X-Padding: " + "a" * 3000 + "\r\n",
    "Connection: keep-alive\r\n",
    "Connection: close\r\n",
    "Connection: Upgrade\r\nUpgrade: h2c\r\n",
]


async def request_maker(api, random):
    queue_id = await api.create_queue(capacity=2, allowedOrigins=["https://shop.example"])
    ended = await api.join(queue_id)
    await api.release(ended)
    named, anonymous = await api.join(queue_id, subject="ana ž"), await api.join(queue_id)
    waiting, roomy = await api.join(queue_id), await api.create_queue(capacity=0)
    sessions = [each["sessionToken"] for each in (named, named, anonymous, ended)]
    keys = [api.tenant.api_key, api.tenant.publishable_key]
    pins = ["", "?", f"?queueId={queue_id}", f"?queue_id={roomy}", "?subject=ana+%C5%BE", "?x=1"]
    bodies = ["", "", "{}", '{"metadata": {"a": 1}}', '{"priority": 3}', '{"subjekt": 1}', "{"]

    def make():
        method, path, credentials, body = random.choice(
            [
                *[("GET", "/access" + random.choice(pins), sessions, "")] * 3,
                ("POST", f"/queues/{roomy}/tickets", keys, random.choice(bodies)),
                ("POST", "/queues/q0123456789abcdef/tickets", keys, ""),
                ("GET", f"/tickets/{waiting['id']}", [waiting["ticketToken"], *keys], ""),
                ("GET", f"/access?queueId={queue_id}", sessions, random.choice(bodies)),
                ("DELETE", "/access" + random.choice(pins), sessions[-1:], random.choice(bodies)),
            ]
        )
        credential = random.choice([*credentials * 5, "junk", ended["ticketToken"], keys[0]])
        scheme = random.choice([*["Authorization: Bearer "] * 8, "authorization:bearer  ", "X: "])
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: a\r\n{scheme}{credential}"
            f"{random.choice(['', '', '', ' '])}\r\n{random.choice(EXTRA_HEADERS)}"
        )
        if body and random.random() < 0.2:
            chunks = f"{len(body):x}\r\n{body}\r\n0\r\n\r\n"
            return f"{head}Transfer-Encoding: chunked\r\n\r\n{chunks}".encode()
        if body:
            return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        request = f"{head}\r\n".encode()
        # The end stays whole, so that neither side waits for more.
        return mutate(random, request[:-4]) + request[-4:] if random.random() < 0.15 else request

    return make


def replies_in(received):
    """Status, headers and body of each, less what differs from one moment or ticket to the next."""
    replies = []
    for reply in re.split(rb"(?=HTTP/1.1 \d{3} )", received)[1:]:
        head, _, body = reply.partition(b"\r\n\r\n")
        status, *lines = head.split(b"\r\n")
        if b" 400 " not in status:
            assert (f"content-length: {len(body)}".encode() in lines) == (b" 204 " not in status)
        headers = {line for line in lines if not line.startswith((b"date", b"content-length"))}
        document = json.loads(body) if body.startswith(b"{") else {"text": body}
        if b" 204 " in status:
            document = {"body": body}
        if b" 201 " in status:
            document |= dict.fromkeys(("id", "ticketToken", "position", "waiting"))
        by_position = {"estimatedWaitSeconds", "waitRangeSeconds", "pollAfterSeconds"}
        document |= dict.fromkeys(document.keys() & by_position)
        replies.append((int(status.split()[1]), headers, document))
    return replies


async def converse(port, reads):
    async with raw_client(port) as (reader, writer):
        answer = asyncio.create_task(read_to_end(reader))
        for data in reads:
            if not answer.done():
                writer.write(data)
                await asyncio.sleep(0.002)
        return replies_in(await answer)


async def test_the_fast_paths_answer_as_the_plain_way_does(deployment, tenant, service, rounds):
    random, statuses = Random(3), Counter()
    async with (
        worker_on(deployment) as fast,
        worker_on(deployment, fast=False) as plain,
        Api(plain.url, tenant) as api,
    ):
        make, seen = await request_maker(api, random), []
        for _ in range(300 * rounds):
            requests = [
                random.choice(seen[-30:]) if seen and random.random() < 0.4 else make()
                for _ in range(random.randrange(1, 5))
            ]
            seen += requests
            is_pipelined = random.random() < 0.3
            reads = split(random, b"".join(requests)) if is_pipelined else requests
            ours, theirs = [await converse(each.port, [*reads, LAST]) for each in (fast, plain)]
            assert ours == theirs, reads
            statuses.update(reply[0] for reply in ours)
    assert set(statuses) >= {200, 201, 204, 400, 401, 403, 404, 410, 422}
    assert max(statuses) < 500


async def test_the_console_cookie_reads_a_ticket_but_does_not_join_unguarded(api):
    queue_id = await api.create_queue()
    ticket = await api.join(queue_id)
    assert (await api.post("/admin/session")).is_success
    del api.headers["authorization"]
    assert (await api.get(f"/tickets/{ticket['id']}")).status_code == 200
    assert (await api.post(f"/queues/{queue_id}/tickets")).status_code == 403
