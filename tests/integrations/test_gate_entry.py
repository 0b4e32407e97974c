"""Entry at the gate of an always-on queue. tests/capacity/test_holds.py has its deadlines."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest

from tests.integrations.gate import SITE, Visitor, forwarded
from tests.integrations.room import PAGE, Room, assert_problem, new_client, waiting_page_query
from tests.integrations.servers import wait_until
from tests.support.api import bearer, problem_of
from tests.support.deployment import Deployment
from tests.support.stores import PostgresServer, ValkeyServer

IDENTITY = [f"x-waiting-room-{name}" for name in ("ticket", "queue", "subject", "expires")]


@pytest.fixture
def queue(room):
    return room.new_queue(alwaysOn=True, capacity=3, allowedOrigins=[SITE])


@pytest.fixture
def visitor(proxy, queue, site_key):
    return partial(Visitor, proxy, queue, site_key)


@pytest.fixture
def counts(room, queue):
    def read():
        stats = room.call("GET", f"/queues/{queue}/stats")
        return stats["held"], stats["active"], stats["totals"]["joined"]

    return read


def test_a_newcomer_holds_a_slot_and_the_cookie_makes_the_session(visitor, room, queue, counts):
    ana = visitor()
    first = ana.ask("/pay", "POST")
    assert [first.status_code, *(first.headers[name] for name in IDENTITY)] == [200, *[""] * 4]
    assert first.headers["set-cookie"].endswith(
        "; Max-Age=60; Path=/; HttpOnly; SameSite=Lax; Secure"
    )
    assert counts() == (1, 0, 0)

    ticket = room.read(ana.ask().headers["x-waiting-room-ticket"])
    assert (ticket["status"], counts()) == ("admitted", (0, 1, 1))
    assert ana.headers["cookie"] == f"wr_session_{queue}={ticket['sessionToken']}"
    third = ana.ask()
    assert third.headers["x-waiting-room-ticket"] == ticket["id"]
    assert "set-cookie" not in third.headers


def test_a_spike_passes_exactly_the_capacity(visitor, room, queue, counts):
    def first_request(_):
        with new_client(room.url) as own:
            newcomer = visitor()
            newcomer.proxy = own
            return newcomer.ask().status_code

    with ThreadPoolExecutor(12) as threads:
        assert sorted(threads.map(first_request, range(24))) == [200] * 3 + [302] * 21
    assert room.join(queue)["status"] == "waiting"
    assert counts() == (3, 0, 1)


def test_a_crawler_gets_pages_on_one_slot_and_leaves_no_ticket(visitor, counts):
    crawler = visitor(agent="Googlebot/2.1", keeps_cookies=False)
    assert {crawler.ask(f"/page/{number}").status_code for number in range(20)} == {200}
    assert counts() == (1, 0, 0)


def test_one_cookie_makes_one_session_and_its_neighbour_is_a_newcomer(visitor, counts):
    ana, ivo = (visitor(address="203.0.113.7") for _ in range(2))
    ana.ask(), ivo.ask()
    assert counts() == (1, 0, 0)
    ana.keeps_cookies = False
    tickets = {ana.ask().headers["x-waiting-room-ticket"] for _ in range(3)}
    assert (len(tickets - {""}), len(tickets), counts()) == (1, 1, (0, 1, 1))
    assert ivo.ask().headers["x-waiting-room-ticket"] == ""
    assert counts() == (1, 1, 1)


def test_a_forged_hold_takes_nothing(visitor, proxy, room, site_key, counts):
    ana = visitor()
    ana.ask()
    kind, member, rest = ana.headers["cookie"].split(".", 2)
    forged = f"{kind}.{member[::-1]}.{rest}"
    assert ana.ask(cookie=forged).headers["x-waiting-room-ticket"] == ""
    other = room.new_queue(alwaysOn=True)
    elsewhere = f"wr_session_{other}=hold.{member}.{rest}"
    answer = Visitor(proxy, other, site_key).ask(cookie=elsewhere)
    assert (answer.headers["x-waiting-room-ticket"], counts()) == ("", (1, 0, 0))


def test_an_ended_session_counts_as_no_cookie(visitor, room, counts):
    ana = visitor()
    first = ana.enter()
    room.complete({"id": first})
    assert ana.ask("/pay", "POST").status_code == 200
    assert ana.ask().headers["x-waiting-room-ticket"] not in ("", first)
    assert counts() == (0, 1, 2)


def test_only_this_tenants_site_key_lets_anyone_enter(proxy, room, second_room, queue, counts):
    revoked = room.call("POST", "/keys", {"kind": "site"})
    room.call("DELETE", f"/keys/{revoked['id']}")
    foreign = second_room.call("POST", "/keys", {"kind": "site"})["key"]
    assert set(room.call("GET", f"/queues/{queue}/gate").values()) == {None}
    wait_until(lambda: room.get("/queues", headers=bearer(revoked["key"])).status_code == 401)
    for key in [None, "wr_site_0", room.api_key, foreign, revoked["key"]]:
        response = Visitor(proxy, queue, key).ask(x_waiting_room_url=f"{SITE}/robots.txt")
        assert waiting_page_query(response, room, queue) == {"returnTo": f"{SITE}/"}
    faults = room.call("GET", f"/queues/{queue}/gate")
    assert [bool(faults[name]) for name in sorted(faults)] == [False, True]
    assert counts() == (0, 0, 0)


def test_a_subject_pin_sends_visitors_through_the_line(visitor, room, queue):
    assert visitor().ask(options="redirect=true&subject=ana").status_code == 302
    assert room.call("GET", f"/queues/{queue}/gate")["askedWithSubjectAt"]


def test_a_site_key_does_nothing_else(room, queue, site_key):
    assert site_key.startswith("wr_site_")
    for method, path in [("POST", f"/queues/{queue}/tickets"), ("GET", "/queues")]:
        reply = room.request(method, path, headers=bearer(site_key))
        assert problem_of(reply) == (403, "forbidden")
    with_role = room.post("/keys", json={"kind": "site", "role": "admin"})
    assert problem_of(with_role) == (422, "invalid_request")


def test_with_a_key_a_load_balancer_may_stand_between(visitor, room, queue, counts):
    balancer = visitor(address="1.2.3.4, 10.0.0.1", keeps_cookies=False)
    for address in ["203.0.113.1", "203.0.113.2", "203.0.113.1"]:
        balancer.ask(x_waiting_room_address=address)
    balancer.ask(), balancer.ask(x_forwarded_for="5.6.7.8, 10.0.0.1")
    assert counts() == (3, 0, 0)
    response = visitor().ask("/lost", x_waiting_room_url="https://www.example?a=%2F")
    assert waiting_page_query(response, room, queue) == {"returnTo": "https://www.example/?a=%2F"}


def test_a_yes_to_nginxs_second_call_sends_the_visitor_round_again(visitor):
    response = visitor().ask("/pay?a=1", "POST", options="redirect=true&again=true")
    assert (response.status_code, response.headers["location"]) == (307, f"{SITE}/pay?a=1")
    assert "=hold." in response.headers["set-cookie"]


@pytest.mark.parametrize(
    ("host", "domain"),
    [("shop.example", True), ("WWW.Shop.example:8443", True), ("myshop.example", False)],
)
def test_the_cookie_has_the_domain_where_the_host_is_inside_it(proxy, room, site_key, host, domain):
    queue = room.new_queue(alwaysOn=True, cookieDomain=" .Shop.Example")
    cookie = Visitor(proxy, queue, site_key).ask(x_forwarded_host=host).headers["set-cookie"]
    assert ("; Domain=shop.example;" in cookie, "Domain" in cookie) == (domain, domain)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stale_cookie_of_the_same_name_hides_no_session(visitor, room, order):
    stale, live = visitor(), visitor()
    room.complete({"id": stale.enter()})
    ticket_id = live.enter()
    both = "; ".join([stale.headers["cookie"], live.headers["cookie"]][::order])
    assert live.ask(cookie=both).headers["x-waiting-room-ticket"] == ticket_id


@pytest.mark.parametrize(
    "settings",
    [
        {"alwaysOn": True, "mode": "operator"},
        {"alwaysOn": True, "joinPolicy": "identified"},
        {"openPaths": ["assets/*"]},
        {"openPaths": ["/search?q=*"]},
        {"openPaths": ["/a/../b"]},
        {"cookieDomain": "https://shop.example"},
        {"cookieDomain": "shop.example; Secure"},
        {"cookieDomain": "com"},
        {"returnUrl": "https://elsewhere.example/"},
        {"signInUrl": "/login"},
    ],
)
def test_a_setting_that_cannot_work_is_refused(room, settings):
    body = {"name": "Shop", "capacity": 1, "allowedOrigins": [SITE]} | settings
    errors = room.post("/queues", json=body).json()["errors"]
    assert [each["field"].partition(".")[0] for each in errors] == [next(iter(settings))]


def test_in_an_outage_only_open_paths_and_failing_open_pass(own_deployment):
    tenant = own_deployment.create_tenant()
    with (
        own_deployment.instance("--role", "api", "--workers", "1") as service,
        Room(service.url, tenant) as room,
        new_client(service.url) as proxy,
    ):
        key = room.call("POST", "/keys", {"kind": "site"})["key"]
        queue = room.new_queue(alwaysOn=True, allowedOrigins=[SITE])
        ordinary = room.new_queue()
        ana, newcomer = Visitor(proxy, queue, key), Visitor(proxy, queue, key)
        ana.enter()
        own_deployment.valkey.kill()

        for each in (ana, newcomer):
            page = each.ask("/cart?a=1", accept_language="hr")
            assert (page.status_code, page.headers["retry-after"]) == (503, "2")
            assert f'content="5; url={SITE}/cart?a=1"' in page.text
            assert "Vraćamo se uskoro" in page.text
            assert each.ask("/robots.txt").status_code == 200
            assert each.ask(options="failOpen=true").headers["x-waiting-room-ticket"] == ""
        form = ana.ask("/pay", "POST", referer=f"{SITE}/cart")
        assert (form.status_code, "refresh" in form.text) == (503, False)
        assert proxy.get(f"/gate/{ordinary}?failOpen=true").status_code == 200

        token = {"cookie": ana.headers["cookie"]}
        for url, headers in [
            (f"/gate/{queue}/pay?failOpen=true", token),
            (f"/gate/{queue}?failOpen=true", token | forwarded("/pay?failOpen=true")),
        ]:
            assert_problem(proxy.get(url, headers=headers), 503, "unavailable", queue)
        on_the_way = proxy.get(
            f"/gate/{queue}?redirect=true&failOpen=true",
            headers=PAGE | token | forwarded("/pay?wr_check=1"),
        )
        assert httpx.URL(on_the_way.headers["location"]) == f"{SITE}/pay"


def test_a_visitors_own_key_cannot_make_the_gate_fail_open(new_folder):
    with PostgresServer(new_folder()) as postgres, ValkeyServer(new_folder()) as valkey:
        deployment = Deployment(new_folder(), valkey.url, postgres.create_database())
        tenant = deployment.create_tenant()
        with (
            deployment.instance("--role", "api", "--workers", "1") as service,
            Room(service.url, tenant) as room,
            new_client(service.url) as proxy,
        ):
            visitor = Visitor(proxy, room.new_queue(capacity=0), f"wr_site_{'0' * 64}")
            postgres.stop()
            assert visitor.ask(options="failOpen=true").status_code == 401
