"""A link that lets another device follow a ticket."""

import asyncio
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import segno

from tests.support.api import bearer, body_of, in_seconds, problem_of
from waiting_room.entry.transfers import issue_transfer

SHOP = "https://shop.example"
REFUSED = (401, "invalid_code")


def ask(api, ticket, headers=(), **body):
    headers = bearer(ticket["ticketToken"]) | dict(headers)
    return api.post(f"/tickets/{ticket['id']}/transfers", json=body, headers=headers)


async def code_for(api, ticket):
    return body_of(await ask(api, ticket), 201)["url"].partition("#transfer=")[2]


def redeem(api, code, headers=(), **query):
    headers = {"Authorization": "", **dict(headers)}
    return api.post("/transfers/redeem", json={"code": code}, headers=headers, params=query)


async def test_a_link_gives_the_same_ticket_once(api, second_api):
    queue_id = await api.create_queue(capacity=0)
    ticket = await api.join(queue_id, subject="ana")
    transfer = body_of(await ask(api, ticket), 201)
    page, _, code = transfer["url"].partition("#transfer=")
    lasts = datetime.fromisoformat(transfer["expiresAt"]) - datetime.now(UTC)

    assert page == f"{api.url}/wait/{queue_id}"
    assert 570 < lasts.total_seconds() <= 601
    drawn = segno.make_qr(transfer["url"], mask=0)
    assert transfer["qrCode"] == drawn.svg_data_uri(omitsize=True, light="#fff")
    replies = await asyncio.gather(*(redeem(each, code) for each in [api, second_api] * 4))
    (granted,) = [reply.json() for reply in replies if reply.is_success]
    assert [problem_of(reply) for reply in replies if not reply.is_success] == [REFUSED] * 7
    assert (granted["id"], granted["position"]) == (ticket["id"], 1)
    for device in [ticket, granted]:
        assert (await api.poll(device))["status"] == "waiting"


async def test_a_lost_reply_can_be_asked_for_again_with_its_key_alone(api):
    code = await code_for(api, await api.join(await api.create_queue()))
    ours, theirs = ({"Idempotency-Key": letter * 16} for letter in "ab")
    assert problem_of(await redeem(api, code, {"Idempotency-Key": "a"})) == (422, "invalid_request")

    first, again = [body_of(await redeem(api, code, ours)) for _ in range(2)]
    assert again["ticketToken"] == first["ticketToken"]
    for headers in [theirs, {}]:
        assert problem_of(await redeem(api, code, headers)) == REFUSED


async def test_a_drawn_place_stays_secret(api):
    times = {"pre_queue_opens_at": in_seconds(-1), "opens_at": in_seconds(3600)}
    ticket = await api.join(await api.create_queue(**times))
    granted = body_of(await redeem(api, await code_for(api, ticket)))
    assert (granted["position"], granted["inDraw"]) == (None, True)
    assert granted["ticketToken"] == ticket["ticketToken"]


async def test_wrong_codes_are_refused_and_spend_nothing(api):
    queue_id = await api.create_queue(allowed_origins=[SHOP])
    ticket, other = [await api.join(queue_id) for _ in range(2)]
    code = await code_for(api, ticket)
    way_back = await api.post(f"/tickets/{ticket['id']}/codes", json={"returnTo": SHOP})
    for wrong in [
        *["", "...", "q.a.t.b", code[:-1], f"{code}ž", code.replace(".t.", ".x.")],
        code.replace(ticket["id"][17:], other["id"][17:]),
        code.replace(queue_id, f"q{'0' * 16}"),
        way_back.json()["url"].partition("wr_code=")[2],
    ]:
        assert problem_of(await redeem(api, wrong)) == REFUSED, wrong
    assert problem_of(await redeem(api, code, queueId=await api.create_queue())) == REFUSED
    exchange = await api.post("/access/exchange", json={"code": code, "queueId": queue_id})
    assert problem_of(exchange) == REFUSED

    reply = await redeem(api, code, {"Origin": SHOP}, queueId=queue_id)
    assert (reply.json()["id"], reply.headers["access-control-allow-origin"]) == (
        ticket["id"],
        SHOP,
    )


async def test_a_link_ends_with_its_time_or_its_ticket(untended_api, untended_services):
    api = untended_api
    ticket = await api.join(await api.create_queue(capacity=0))
    tenant_id = untended_services.tokens.verify(ticket["ticketToken"].encode()).tenant_id
    late, _ = await issue_transfer(untended_services.scripts, tenant_id, ticket["id"], life_ms=-1)
    assert problem_of(await redeem(api, late)) == REFUSED

    code = await code_for(api, ticket)
    await api.delete(f"/tickets/{ticket['id']}")
    assert problem_of(await redeem(api, code)) == REFUSED
    assert problem_of(await ask(api, ticket)) == (409, "ticket_ended")


async def test_only_the_ticket_s_visitor_makes_links_and_not_without_end(api):
    queue_id = await api.create_queue(capacity=0)
    ticket, other = [await api.join(queue_id) for _ in range(2)]
    for credential in [api.tenant.api_key, api.tenant.publishable_key, other["ticketToken"]]:
        assert (await ask(api, ticket | {"ticketToken": credential})).status_code in (401, 403, 404)

    codes = [await code_for(api, ticket) for _ in range(20)]
    assert problem_of(await ask(api, ticket)) == (429, "rate_limited")
    assert [(await redeem(api, code)).is_success for code in codes] == [False] * 12 + [True] * 8


async def test_a_link_carries_the_way_back_and_the_address_that_the_page_has(api):
    ticket = await api.join(await api.create_queue(allowed_origins=[SHOP]))
    for asked, kept in [(f"{SHOP}/a?b=1&c=%2F#d",) * 2, (f"{SHOP}/{'a' * 300}", SHOP)]:
        url = body_of(await ask(api, ticket, returnTo=asked), 201)["url"]
        assert parse_qs(urlsplit(url).query) == {"returnTo": [kept]}
    assert problem_of(await ask(api, ticket, returnTo="https://evil.test"))[0] == 422

    for origin, base in [("https://queue.lan", "https://queue.lan"), (SHOP, api.url)]:
        reply = await ask(api, ticket, {"Host": "queue.lan", "Origin": origin})
        assert reply.json()["url"].startswith(f"{base}/wait/")
