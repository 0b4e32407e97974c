"""Each proxy, with the configuration that users copy, in front of an unmodified site.

The recipes of 0.1.0 pass these tests too.
"""

import re
from urllib.parse import quote, unquote

import httpx
import pytest

from tests.integrations.proxies import LOAD_BALANCER, PROXIES, RELEASED, proxy
from tests.integrations.room import (
    PAGE,
    assert_problem,
    cookies_of,
    holding,
    new_client,
    waiting_page_query,
)

FORGED = {
    "X-Waiting-Room-Subject": "admin",
    "x-waiting-room-ticket": "forged",
    "X-Waiting-Room-Queue": "forged",
    "X-Waiting-Room-Expires": "forged",
    "X_Waiting_Room_Subject": "admin",
    "x-waiting_room.subject": "admin",
}


@pytest.fixture(scope="module", params=PROXIES + RELEASED)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def queue(room):
    return room.new_queue()


@pytest.fixture(scope="module")
def site_url(name, tmp_path_factory, room, shared_relay, queue, unmodified_site):
    addresses = {"service_url": shared_relay.url, "site_url": unmodified_site}
    with proxy(name, tmp_path_factory.mktemp(name), queue_id=queue, **addresses) as url:
        room.change(queue, allowedOrigins=[url])
        yield url


@pytest.fixture
def site(site_url, relay):
    with new_client(site_url) as client:
        yield client


def identity(response):
    """Every header that PHP or WSGI would take for a part of the identity."""
    assert response.status_code == 200, response.text
    return sorted(
        (name.lower().removeprefix("x-waiting-room-"), value)
        for name, value in response.json()["headers"]
        if value and re.match("x.waiting.room.(?!tenant)", name.lower())
    )


def identity_of(ticket):
    return [
        ("expires", ticket["sessionExpiresAt"]),
        ("queue", ticket["queueId"]),
        ("ticket", ticket["id"]),
    ]


def test_an_admitted_request_arrives_whole(site, room, queue):
    subject = "Đuro\r\nX-Admin: {http.vars.root} 100%"
    headers = holding(room.join(queue, subject=subject)) | {"authorization": "Bearer the-sites-own"}
    response = site.post("/pay?seat=7&subject=Hi", headers=headers, content="x" * 100_000)
    assert unquote(dict(identity(response))["subject"]) == subject
    seen = response.json()
    assert (seen["target"], len(seen["body"])) == ("/pay?seat=7&subject=Hi", 100_000)
    assert "Bearer the-sites-own" in dict(seen["headers"]).values()


def test_a_visitor_cannot_forge_an_identity(site, room, queue):
    ticket = room.join(queue)
    assert identity(site.get("/pay", headers=holding(ticket) | FORGED)) == identity_of(ticket)
    assert identity(site.get("/assets/logo.svg", headers=FORGED)) == []
    assert site.get("/pay", headers=FORGED).status_code == 401


def test_one_visitors_yes_never_admits_another(site, room, queue):
    first, second = room.join(queue), room.join(queue)
    assert identity(site.get("/pay", headers=holding(first))) == identity_of(first)
    assert identity(site.get("/pay", headers=holding(second))) == identity_of(second)
    assert_problem(site.get("/pay"), 401, "invalid_credentials", queue)
    room.complete(first)
    assert_problem(site.delete("/pay", headers=holding(first)), 401, "session_ended", queue)


def test_a_visitor_cannot_choose_the_queue_or_the_way_back(site, site_url, room, queue):
    other = room.new_queue()
    response = site.get(f"/pay?queueId={other}", headers=holding(room.join(other)))
    assert_problem(response, 401, "wrong_queue", queue)
    lies = {"x-forwarded-host": "evil.example", "x-forwarded-uri": "/assets/"}
    query = waiting_page_query(site.get("/pay", headers=PAGE | lies), room, queue)
    assert query == {"returnTo": f"{site_url}/pay"}


@pytest.mark.parametrize(
    "target",
    [
        "/pay?/assets/",
        "/assets/../pay",
        "/assets/%2e%2E/pay",
        "/assets/..%2fpay",
        "/assets/..%5Cpay",
        "/assets/..\\pay",
        "/assets/..;/pay",
        "/pay/../assets/",
        "/pay/..%2Fassets%2F",
        "/pay/.%2e/assets/",
    ],
)
def test_a_path_that_a_site_may_read_as_guarded_is_not_open(site, target):
    response = site.get("/", extensions={"target": target.encode()})
    # Traefik hands the site the path that it matched, so there the two cannot disagree.
    assert response.status_code in (400, 401) or response.json()["target"] == "/assets/"


def test_dots_that_climb_nowhere_are_left_alone(site, room, queue):
    for target in ["/assets/a..b.css?from=/../x", "/assets/...", "/assets/.well-known/a"]:
        assert site.get(target).json()["target"] == target
    target = "/search/a%2Fb/wait..?from=../x"
    assert site.get(target, headers=holding(room.join(queue))).json()["target"] == target


def test_the_sites_own_401_is_left_alone(site, room, queue):
    response = site.get("/login", headers=holding(room.join(queue)))
    assert (response.status_code, response.json()["target"]) == (401, "/login")


def test_a_form_gets_a_page_and_no_redirect(site):
    response = site.post("/pay", headers=PAGE, content="seat=7")
    assert (response.status_code, "Your form was not sent" in response.text) == (401, True)


def test_the_way_back_keeps_a_long_address(site, site_url, room, queue):
    asked_for = f"{site_url}/pay?redirect=false&from={'%2F' * 1200}"
    query = waiting_page_query(site.get(asked_for, headers=PAGE), room, queue)
    assert query == {"returnTo": asked_for}
    ticket = room.join(queue)
    address = room.way_back(ticket, asked_for)
    for _also_once_spent in range(2):
        response = site.get(address, headers=PAGE, follow_redirects=True)
        assert (response.status_code, response.url) == (200, asked_for)
    assert identity(site.get("/pay")) == identity_of(ticket)
    site.cookies.clear()
    assert waiting_page_query(site.get(address, headers=PAGE), room, queue) == query


def test_a_stale_cookie_is_replaced_on_a_path_beyond_ascii(site, site_url, room, queue):
    asked_for = f"{site_url}/{quote('košarica/ljetna majica')}?ime={quote('Đuro 100%')}"
    for ticket in (room.join(queue), room.join(queue)):
        query = waiting_page_query(site.get(asked_for, headers=PAGE), room, queue)
        assert query == {"returnTo": asked_for}
        response = site.get(room.way_back(ticket, asked_for), follow_redirects=True)
        assert (response.url, identity(response)) == (asked_for, identity_of(ticket))
        room.complete(ticket)


def test_head_is_answered_as_get_but_spends_no_code(site, site_url, room, queue):
    ticket = room.join(queue)
    address = room.way_back(ticket, f"{site_url}/pay")
    assert site.head("/pay", headers=holding(ticket)).status_code == 200
    assert site.head("/pay").status_code == 401
    query = waiting_page_query(site.head(address, headers=PAGE), room, queue)
    assert query == {"returnTo": f"{site_url}/pay"}
    assert "set-cookie" in site.get(address, headers=PAGE).headers


def test_another_queues_code_reaches_the_sites_own_middleware(site, site_url, room, queue):
    address = room.way_back(room.join(room.new_queue(allowedOrigins=[site_url])), f"{site_url}/pay")
    response = site.get(address, headers=cookies_of(room.join(queue)))
    assert site_url + response.json()["target"] == address


def test_the_gates_503_reaches_the_visitor(site, room, relay, queue):
    relay.answer(503, b"{}")
    assert site.get("/pay", headers=holding(room.join(queue))).status_code == 503


def test_with_the_service_stopped_only_open_paths_are_served(name, site, room, relay, queue):
    headers = holding(room.join(queue))
    with relay.down():
        response = site.get("/pay", headers=headers, timeout=10)
        assert site.get("/assets/logo.svg").status_code == 200
    others = {"released-caddy": 502, "released-traefik": 500, "traefik": 500}
    assert response.status_code == others.get(name, 503)
    assert site.get("/pay", headers=headers).status_code == 200


def test_the_check_of_a_websocket_is_a_plain_request(site, room, queue):
    handshake = {
        "connection": "Upgrade",
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
    }
    assert_problem(site.get("/live", headers=handshake), 401, "invalid_credentials", queue)
    ticket = room.join(queue)
    assert identity(site.get("/live", headers=handshake | holding(ticket))) == identity_of(ticket)


def test_a_sites_many_cookies_do_not_hide_ours(site, room, queue):
    ticket = room.join(queue)
    cookies = f"consent={'x' * 7000}; wr_session_{queue}={ticket['sessionToken']}"
    headers = {"cookie": cookies, "referer": f"https://ads.example/{'y' * 4000}"}
    assert identity(site.get("/pay", headers=headers)) == identity_of(ticket)


@pytest.mark.parametrize(
    ("behind", "as_the_guide_says"),
    [
        ("nginx", {"$scheme": "https"}),
        ("caddy", {"header_up -Upgrade": "header_up -Upgrade\nheader_up X-Forwarded-Proto https"}),
        ("traefik", {"trustForwardHeader: false": "trustForwardHeader: true"}),
    ],
    ids=PROXIES,
)
def test_behind_a_load_balancer_that_ends_tls(
    behind, as_the_guide_says, tmp_path, room, unmodified_site
):
    asked_for = "https://shop.example/pay?seat=7"
    queue = room.new_queue(allowedOrigins=["https://shop.example"])
    addresses = {"service_url": room.url, "site_url": unmodified_site}
    with (
        proxy(behind, tmp_path, queue_id=queue, changes=as_the_guide_says, **addresses) as url,
        httpx.Client(
            base_url=url,
            headers=PAGE | {"host": "shop.example", "x-forwarded-proto": "https"},
            transport=httpx.HTTPTransport(local_address=LOAD_BALANCER, verify=False),
            timeout=60,
        ) as balancer,
    ):
        # A load balancer passes on what it does not know.
        lies = {"x-forwarded-uri": "/robots.txt", "x-forwarded-method": "GET"}
        assert balancer.post("/pay", headers=lies).status_code == 401
        query = waiting_page_query(balancer.get("/pay?seat=7"), room, queue)
        address = room.way_back(room.join(queue), asked_for)
        back = balancer.get(address.removeprefix("https://shop.example"))
    assert query == {"returnTo": asked_for}
    assert back.headers["location"] == f"{asked_for}&wr_check=1"
    assert back.headers["set-cookie"].endswith("; Secure")


# Traefik waits for 30 s, and has no setting for it.
@pytest.mark.parametrize("hasty", ["nginx", "caddy"])
def test_a_service_that_hangs_is_not_waited_for(
    hasty, tmp_path, room, relay, queue, unmodified_site
):
    addresses = {"service_url": relay.url, "site_url": unmodified_site}
    with (
        proxy(hasty, tmp_path, queue_id=queue, is_patient=False, **addresses) as url,
        new_client(url) as site,
        relay.hanging(),
    ):
        response = site.get("/pay", headers=holding(room.join(queue)), timeout=10)
    assert response.status_code == 503


def test_an_address_too_long_to_return_to_still_leads_to_the_line(site, room, queue):
    response = site.get(f"/pay?{'&' * 8000}", headers=PAGE | {"host": "a" * 250})
    assert waiting_page_query(response, room, queue) == {}
