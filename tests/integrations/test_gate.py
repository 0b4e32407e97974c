"""The gate itself. test_proxies.py puts real proxies in front of it."""

import httpx
import pytest

from tests.integrations.gate import SITE, forwarded
from tests.integrations.room import (
    PAGE,
    Room,
    assert_problem,
    holding,
    new_client,
    waiting_page_query,
)
from tests.support.api import problem_of


@pytest.fixture(scope="module")
def queue(room):
    return room.new_queue(allowedOrigins=[SITE])


def test_no_method_or_subpath_ends_the_session(proxy, room, queue):
    ticket = room.join(queue)
    for method in ["DELETE", "GET", "HEAD", "POST", "OPTIONS", "PROPFIND"]:
        for subpath in ["", "/", "/a/b%20c?subject=Hello&x"]:
            url = f"/gate/{queue}{subpath}"
            response = proxy.request(method, url, headers=holding(ticket), content=b"{not json")
            assert response.status_code == 200, (method, subpath)
            assert response.headers["cache-control"] == "no-store"
    assert room.read(ticket["id"])["status"] == "admitted"


def test_every_refusal_is_a_401_with_its_cause(proxy, room, queue):
    ticket, ended = room.join(queue, subject="ana"), room.join(queue)
    room.complete(ended)
    other = room.new_queue()
    for queue_id, query, headers, cause in [
        (queue, "", {}, "invalid_credentials"),
        (queue, "", {"x-session-token": ticket["ticketToken"]}, "invalid_credentials"),
        (queue, "", holding(ended), "session_ended"),
        (queue, "subject=ivo", holding(ticket), "wrong_subject"),
        (queue, "subject=", holding(ticket), "wrong_subject"),
        (other, "", holding(ticket), "wrong_queue"),
        ("no such queue", "", holding(ticket), "not_found"),
        (queue, "", PAGE | forwarded("/"), "invalid_credentials"),
        (queue, "redirect=true", forwarded("/api"), "invalid_credentials"),
    ]:
        assert_problem(
            proxy.get(f"/gate/{queue_id}?{query}", headers=headers), 401, cause, queue_id
        )


def test_a_check_claims_the_session(proxy, room):
    queue = room.new_queue(claimTtlSeconds=600)
    ticket = room.join(queue)
    assert ticket["claimBy"]
    proxy.get(f"/gate/{queue}", headers=holding(ticket))
    assert room.read(ticket["id"])["claimBy"] is None


def test_an_address_in_raw_bytes_comes_back_encoded(proxy, room, queue):
    headers = PAGE | forwarded("/š?q=č".encode())
    response = proxy.get(f"/gate/{queue}?redirect=true", headers=headers)
    assert waiting_page_query(response, room, queue) == {"returnTo": f"{SITE}/%C5%A1?q=%C4%8D"}


def test_a_code_is_spent_only_when_the_proxy_passes_redirects_on(proxy, room, queue):
    address = httpx.URL(room.way_back(room.join(queue), f"{SITE}/pay"))
    headers = PAGE | forwarded(address.raw_path)
    assert_problem(proxy.get(f"/gate/{queue}", headers=headers), 401, "redirect_required", queue)
    response = proxy.get(f"/gate/{queue}?redirect=true", headers=headers)
    assert response.headers["location"] == f"{SITE}/pay?wr_check=1"
    assert response.headers["set-cookie"].endswith("; Secure")


def test_a_full_store_lets_visitors_back_and_a_stopped_one_is_a_503(own_deployment):
    tenant = own_deployment.create_tenant()
    with (
        own_deployment.instance("--role", "api") as service,
        Room(service.url, tenant) as room,
        new_client(service.url) as proxy,
    ):
        queue = room.new_queue(allowedOrigins=[SITE])
        ticket = room.join(queue)
        gate = f"/gate/{queue}?redirect=true"

        own_deployment.run(lambda s: s.valkey.command("CONFIG", "SET", "maxmemory", 1))
        first, second = (httpx.URL(room.way_back(ticket, SITE)) for _ in range(2))
        assert "set-cookie" in proxy.get(gate, headers=PAGE | forwarded(first.raw_path)).headers
        assert proxy.get(gate, headers=holding(ticket)).status_code == 200

        own_deployment.valkey.kill()
        assert_problem(proxy.get(gate, headers=holding(ticket)), 503, "unavailable", queue)
        assert proxy.get(gate, headers=PAGE | forwarded(second.raw_path)).status_code == 503
        exchange = {"code": second.params["wr_code"], "queueId": queue}
        assert problem_of(proxy.post("/access/exchange", json=exchange)) == (503, "unavailable")
        assert problem_of(room.ask_for_code(ticket, SITE)) == (503, "unavailable")
