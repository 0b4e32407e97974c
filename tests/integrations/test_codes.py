import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.integrations.room import new_client
from tests.support.api import bearer, problem_of
from waiting_room.entry.codes import MAX_CODES_PER_TICKET, issue_code, redeem_code
from waiting_room.services import open_services

SITE = "https://shop.example"


@pytest.fixture(scope="module")
def queue(room):
    return room.new_queue(allowedOrigins=["HTTPS://Shop.Example/"])


@pytest.fixture
def ticket(room, queue):
    return room.join(queue)


def new_code(room, ticket):
    return httpx.URL(room.way_back(ticket, SITE)).params["wr_code"]


def exchange(room, code, queue_id):
    with new_client(room.url) as site:
        return site.post("/access/exchange", json={"code": code, "queueId": queue_id})


def test_the_address_keeps_its_query_and_fragment_and_holds_no_token(room, ticket):
    url = room.way_back(ticket, f"{SITE}/pay?b=%2F&wr_code=old&a&wr_check=1#seat?7")
    code = httpx.URL(url).params["wr_code"]
    assert url == f"{SITE}/pay?b=%2F&a&wr_code={code}#seat?7"
    assert room.get(f"/access?queueId={ticket['queueId']}", headers=bearer(code)).status_code == 401


def test_of_many_at_once_only_one_gets_the_session(room, queue, ticket):
    code = new_code(room, ticket)
    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(lambda _: exchange(room, code, queue), range(8)))
    won, *lost = sorted(responses, key=lambda response: response.status_code)
    assert won.json() == {name: ticket[name] for name in ("sessionToken", "sessionExpiresAt")}
    assert won.headers["cache-control"] == "no-store"
    assert [problem_of(response) for response in lost] == [(401, "invalid_code")] * 7


def test_a_wrong_guess_does_not_spend_the_code(room, queue, ticket):
    code = new_code(room, ticket)
    for guess in [code[:-1], code.rpartition(".")[0], f"{code}š", ticket["id"], queue, ""]:
        assert problem_of(exchange(room, guess, queue)) == (401, "invalid_code")
    assert problem_of(exchange(room, code, room.new_queue())) == (401, "invalid_code")
    assert exchange(room, code, queue).status_code == 200


def test_a_code_ends_with_its_session(room, queue, ticket):
    code = new_code(room, ticket)
    room.complete(ticket)
    assert problem_of(exchange(room, code, queue)) == (401, "invalid_code")
    assert problem_of(room.ask_for_code(ticket, SITE)) == (409, "not_admitted")


def test_a_waiting_visitor_gets_no_code(room):
    waiting = room.join(room.new_queue(capacity=0, allowedOrigins=[SITE]))
    assert problem_of(room.ask_for_code(waiting, SITE)) == (409, "not_admitted")


def test_only_the_visitor_and_the_backend_get_a_code(room, queue, ticket):
    def status(credential):
        path = f"/tickets/{ticket['id']}/codes"
        return room.post(path, json={"returnTo": SITE}, headers=bearer(credential)).status_code

    support = room.call("POST", "/keys", {"kind": "api", "role": "support"})["key"]
    others = [room.join(queue)["ticketToken"], ticket["sessionToken"], support]
    assert [status(credential) for credential in others] == [403] * 3
    assert status(room.api_key) == 201


def test_a_foreign_origin_is_named(room, ticket):
    response = room.ask_for_code(ticket, "https://shop.example.evil.example/")
    assert problem_of(response) == (422, "invalid_request")
    assert "https://shop.example.evil.example is not among" in response.json()["detail"]


@pytest.fixture
async def scripts(deployment):
    async with open_services(deployment.settings) as services:
        yield services.scripts


async def test_a_late_code_is_refused_though_a_newer_one_lives(scripts, ticket):
    ticket_id = ticket["id"]
    await issue_code(scripts, ticket_id)
    late = await issue_code(scripts, ticket_id, life_ms=50)
    fresh = await issue_code(scripts, ticket_id)
    await asyncio.sleep(0.06)
    assert not await redeem_code(scripts, late, ticket_id)
    assert await redeem_code(scripts, fresh, ticket_id)


async def test_a_ticket_keeps_only_its_newest_codes(scripts, ticket):
    ticket_id = ticket["id"]
    codes = [await issue_code(scripts, ticket_id) for _ in range(MAX_CODES_PER_TICKET + 1)]
    redeemed = [await redeem_code(scripts, code, ticket_id) for code in codes]
    assert redeemed == [False] + [True] * MAX_CODES_PER_TICKET
