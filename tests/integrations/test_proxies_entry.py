"""The recipes with a site key, and the requests that a guard must not break."""

import socket
from http.client import HTTPResponse

import httpx
import pytest

from tests.integrations.proxies import CACHEABLE, LOAD_BALANCER, PROXIES, SITE_COOKIES, proxy
from tests.integrations.room import PAGE, assert_problem, holding, new_client, waiting_page_query
from tests.support.stores import free_port

# What a site might have had before the guard came.
ITS_OWN = {
    "nginx": {
        "    location / {": """
            add_header X-Frame-Options DENY always;
            proxy_intercept_errors on;
            location / { client_max_body_size 20m;"""
    },
    "caddy": {"\t@preflight {": "header X-Frame-Options DENY\n@preflight {"},
    "traefik": {},
}
APP = "https://app.example"
PREFLIGHT = {"origin": APP, "access-control-request-method": "POST"}


@pytest.fixture(scope="module", params=PROXIES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def queue(room):
    return room.new_queue(alwaysOn=True, allowedOrigins=[APP])


@pytest.fixture(scope="module")
def site_url(name, tmp_path_factory, room, shared_relay, queue, site_key, unmodified_site):
    values = {"service_url": shared_relay.url, "site_url": unmodified_site, "site_key": site_key}
    folder = tmp_path_factory.mktemp(name)
    with proxy(name, folder, queue_id=queue, changes=ITS_OWN[name], **values) as url:
        room.change(queue, allowedOrigins=[url, APP])
        yield url


@pytest.fixture
def site(site_url, room, relay, queue):
    room.change(queue, capacity=1000)
    with new_client(site_url) as client:
        yield client


@pytest.fixture
def full(site, room, queue):
    """The ticket of a visitor who got in before the line formed."""
    inside = room.join(queue)
    room.change(queue, capacity=0)
    waiting = room.join(queue)
    yield inside
    room.call("DELETE", f"/tickets/{waiting['id']}")


def seen_by_site(response):
    return {name.lower(): value for name, value in response.json()["headers"]}


@pytest.mark.parametrize(
    ("path", "status"), [("/", 200), ("/login", 401), ("/gone", 404), ("/broken", 500)]
)
def test_the_cookie_of_a_yes_comes_beside_the_sites_and_no_cache_may_keep_it(
    name, site, room, queue, site_key, path, status
):
    asked = {"x-be-cacheable": "1", "x-sign-in": "1"}
    hold, session, later = (site.get(path, headers=asked) for _ in range(3))
    for response in (hold, session, later):
        assert (response.status_code, response.json()["target"]) == (status, path)
        assert site_key not in response.text + str(response.headers)
        assert "set-cookie" not in seen_by_site(response)
        assert name == "traefik" or response.headers["x-frame-options"] == "DENY"
    for response in (hold, session):
        *its_own, ours = sorted(response.headers.get_list("set-cookie"))
        assert (its_own, ours.partition("=")[0]) == (SITE_COOKIES, f"wr_session_{queue}")
        assert response.headers["cache-control"].endswith("private, no-store")
        for header in ("cdn-cache-control", "surrogate-control"):
            assert response.headers.get(header, "no-store").endswith("no-store")
    assert later.headers.get_list("set-cookie") == SITE_COOKIES
    assert {header: later.headers[header] for header in CACHEABLE} == CACHEABLE
    first, second, third = (
        seen_by_site(each).get("x-waiting-room-ticket", "") for each in (hold, session, later)
    )
    assert (first, room.read(second)["status"], third) == ("", "admitted", second)


def test_a_page_from_the_proxys_own_cache_has_each_visitors_own_cookie(site, queue):
    cookies = set()
    for _ in range(3):
        cookies.add(site.get("/cached").cookies[f"wr_session_{queue}"])
        site.cookies.clear()
    assert len(cookies) == 3


def test_a_visitor_cannot_take_slots_under_invented_addresses(site, room, queue):
    before = room.call("GET", f"/queues/{queue}/stats")["held"]
    for number in range(5):
        lies = dict.fromkeys(("x-waiting-room-address", "x-forwarded-for"), f"203.0.113.{number}")
        lies |= {"user-agent": f"Liar at {site.base_url}", "x-waiting-room-key": "wr_site_mine"}
        assert site.get("/", headers=lies).status_code == 200
        site.cookies.clear()
    # Earlier holds may lapse meanwhile.
    assert room.call("GET", f"/queues/{queue}/stats")["held"] <= before + 1


def test_a_visitor_cannot_claim_an_open_path(site, site_url, room, queue, full):
    lies = {"x-waiting-room-url": f"{site_url}/robots.txt", "x-forwarded-uri": "/robots.txt"}
    query = waiting_page_query(site.get("/pay", headers=PAGE | lies), room, queue)
    assert query == {"returnTo": f"{site_url}/pay"}
    assert site.post("/robots.txt", headers={"x-forwarded-method": "GET"}).status_code == 401
    assert site.get("/robots.txt").status_code == 200


def test_a_large_post_is_held_to_the_sites_own_limit(site, queue, full):
    body = "x" * 2_000_000
    assert site.post("/pay", headers=holding(full), content=body).json()["body"] == body
    assert_problem(site.post("/pay", content=body), 401, "invalid_credentials", queue)


def test_a_code_is_exchanged_with_no_host_header(site, site_url, name, room, queue, full):
    address = room.way_back(full, f"{site_url}/pay")
    with socket.create_connection(("127.0.0.1", site.base_url.port), timeout=30) as connection:
        # As over HTTP/3, only the target names the host.
        connection.sendall(f"GET {address} HTTP/1.0\r\n\r\n".encode())
        with HTTPResponse(connection) as response:
            response.begin()
    assert response.headers["location"] == f"{site_url}/pay?wr_check=1"
    assert response.headers["set-cookie"].startswith(f"wr_session_{queue}=")


def test_a_preflight_passes_the_line_unless_it_has_a_body(site, full):
    assert site.options("/api", headers=PREFLIGHT).json()["target"] == "/api"
    for body in (b"0", b"seat=7", iter([b"seat=7"]), b"x" * 5000):
        assert site.request("OPTIONS", "/api", headers=PREFLIGHT, content=body).status_code == 401
    assert site.options("/api", headers=PREFLIGHT | {"origin": "https://b.example"}).is_error
    assert site.post("/api", headers={"origin": APP}).headers["access-control-allow-origin"] == APP


def test_an_open_prefix_covers_its_own_path_and_no_longer_name(site, full):
    paths = ["/payment/notify", "/payment/notify?id=7", "/payment/notify/a", "/payment/notifying"]
    assert [site.post(path).status_code for path in paths] == [200, 200, 200, 401]


def test_each_kind_of_refusal_reaches_the_visitor(site, room, queue, full):
    crawler = site.get("/", headers=PAGE | {"user-agent": "Googlebot/2.1"})
    assert (crawler.status_code, crawler.headers["retry-after"]) == (503, "600")
    assert crawler.headers["x-waiting-room-reason"] == "line"
    click = site.get("/basket", headers={"hx-request": "true"})
    assert click.headers["hx-redirect"] == f"{room.url}/wait/{queue}"
    form = site.post("/pay", headers=PAGE | {"accept-language": "de"}, content="seat=7")
    assert (form.status_code, "Ihr Formular wurde nicht gesendet" in form.text) == (401, True)


@pytest.mark.parametrize("name", ["nginx"], indirect=True)
def test_room_between_the_two_calls_of_nginx_loses_no_form(site, relay):
    def refuse_once(reply):
        if len(relay.calls) == 1:
            reply.status = 401
            reply.cookies.clear()

    relay.alter = refuse_once
    response = site.post("/pay", content="seat=7", follow_redirects=True)
    assert [each.status_code for each in response.history] == [307]
    assert response.json()["body"] == "seat=7"


@pytest.mark.parametrize("each", PROXIES)
def test_a_site_that_is_down_is_not_taken_for_an_outage(each, tmp_path, room, queue, site_key):
    values = {"service_url": room.url, "site_url": f"http://127.0.0.1:{free_port()}"}
    room.change(queue, capacity=1000)
    with proxy(each, tmp_path, queue_id=queue, site_key=site_key, **values) as url:
        response = httpx.get(url, timeout=30, verify=False, trust_env=False)
    assert (response.status_code, list(response.cookies)) == (502, [f"wr_session_{queue}"])


@pytest.mark.parametrize(
    ("each", "as_the_guide_says"),
    [
        (
            "nginx",
            {
                "server {": f"server {{ set_real_ip_from {LOAD_BALANCER};"
                "real_ip_header X-Forwarded-For;"
            },
        ),
        (
            "caddy",
            {"header_up -Upgrade": "header_up X-Waiting-Room-Address {header.X-Forwarded-For}"},
        ),
    ],
    ids=["nginx", "caddy"],
)
def test_visitors_behind_a_load_balancer_are_told_apart(
    each, as_the_guide_says, tmp_path, room, site_key, unmodified_site
):
    queue = room.new_queue(alwaysOn=True)
    values = {"service_url": room.url, "site_url": unmodified_site, "site_key": site_key}
    transport = httpx.HTTPTransport(local_address=LOAD_BALANCER, verify=False)
    with (
        proxy(each, tmp_path, queue_id=queue, changes=as_the_guide_says, **values) as url,
        httpx.Client(transport=transport, timeout=60) as balancer,
    ):
        for chain in ("203.0.113.1", "203.0.113.2", "198.51.100.9, 203.0.113.2"):
            balancer.get(url, headers={"x-forwarded-for": chain})
            balancer.cookies.clear()
    assert room.call("GET", f"/queues/{queue}/stats")["held"] == 2
