"""Every connector behaves alike in front of a whole site, with one always-on queue and a site key.

The site answers any path and method with JSON: `ticket`, the id that it was given or null, and
`headers`, all that it was sent. It sets the cookie `own=1` and the headers of SHAREABLE. `/missing`
is a 404, and `/stream` has no Content-Length. Middleware also guards `/lenient`, failing open and
taking the visitor's address from `X-Visitor`.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler
from itertools import count
from urllib.parse import quote

import pytest

from tests.integrations.proxies import PROXIES, proxy
from tests.integrations.room import PAGE, assert_problem, new_client, waiting_page_query
from tests.integrations.servers import FRAMEWORKS, conformance_site, serving, wait_until
from tests.integrations.web_servers import WEB_SITES
from tests.support.stores import free_port
from waiting_room.i18n import LANGUAGES, translations

MIDDLEWARE = [*FRAMEWORKS, *WEB_SITES]
CONNECTORS = [*MIDDLEWARE, *PROXIES]
"""Middleware first, so that `middleware_only` tests run while their site is up."""

SHAREABLE = {"cache-control": "public, max-age=60", "cdn-cache-control": "max-age=60"}
OPEN_PATHS = ["/robots.txt", "/.well-known/*", "/notify", "/assets/*", "*.css", "/košara/[1]"]
ROOMY = 1000
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
_AGENTS = (f"Firefox/{number}" for number in count())

middleware_only = pytest.mark.parametrize("connector", MIDDLEWARE, indirect=True, scope="module")
# Traefik answers a bare 500 when its call fails.
with_own_outage_page = pytest.mark.parametrize(
    "connector", [each for each in CONNECTORS if each != "traefik"], indirect=True, scope="module"
)


class SiteBehindProxy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        ticket = self.headers.get("x-waiting-room-ticket") or None
        self.send_response(404 if self.path == "/missing" else 200)
        for name, value in (SHAREABLE | {"set-cookie": "own=1", "x-site": "shop"}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(json.dumps({"ticket": ticket, "headers": dict(self.headers)}).encode())

    do_HEAD = do_POST = do_OPTIONS = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def proxied_site(name, folder, **values):
    # The queue's open paths are under test here, and not the recipe's own.
    edits = {"assets|payment/notify": "unused"}
    with (
        serving(SiteBehindProxy, free_port()) as site_url,
        proxy(name, folder, site_url=site_url, edits=edits, **values) as url,
    ):
        yield url


def guarded_site(connector, folder, *, service_url, public_url, queue_id, site_key):
    if connector in PROXIES:
        values = {"service_url": service_url, "queue_id": queue_id, "site_key": site_key}
        return proxied_site(connector, folder, **values)
    environment = {
        "WAITING_ROOM_URL": service_url,
        "WAITING_ROOM_PUBLIC_URL": public_url,
        "WAITING_ROOM_SITE_KEY": site_key,
        "QUEUE_ID": queue_id,
    }
    if connector in WEB_SITES:
        return WEB_SITES[connector](folder, environment)
    return conformance_site(connector, folder, environment)


@pytest.fixture(scope="module", params=CONNECTORS)
def connector(request):
    return request.param


@pytest.fixture(scope="module")
def queue(room, connector):
    return room.new_queue(alwaysOn=True, openPaths=OPEN_PATHS, joinsPerAddressPerMinute=1000)


@pytest.fixture(scope="module")
def site_url(connector, tmp_path_factory, room, shared_relay, queue, site_key):
    folder = tmp_path_factory.mktemp("site")
    addresses = {"service_url": shared_relay.url, "public_url": room.url}
    with guarded_site(connector, folder, queue_id=queue, site_key=site_key, **addresses) as url:
        room.change(queue, allowedOrigins=[url])
        with new_client(url) as client:
            # A preflight passes once the gate has seen the new settings.
            headers = {"origin": url, "access-control-request-method": "PUT"}
            room.change(queue, capacity=0)
            wait_until(lambda: client.options("/api", headers=headers).is_success)
        yield url


@pytest.fixture
def browser(site_url, relay, room, queue):
    """Makes a new visitor. All have one address, so the user agent tells them apart."""
    room.change(queue, capacity=ROOMY)
    with ExitStack() as clients:

        def new(agent=None):
            client = clients.enter_context(new_client(site_url))
            client.headers.update(PAGE | {"user-agent": agent or next(_AGENTS)})
            return client

        yield new


@pytest.fixture
def full(browser, room, queue):
    room.change(queue, capacity=0)


@pytest.fixture
def counts(room, queue):
    def read():
        stats = room.call("GET", f"/queues/{queue}/stats")
        return stats["active"], stats["totals"]["joined"]

    return read


@pytest.fixture
def line(room, queue, site_url):
    return lambda path: f"{room.url}/wait/{queue}?returnTo={quote(site_url + path, safe='')}"


def enter(visitor):
    visitor.get("/")
    return visitor.get("/").json()["ticket"]


def cookie_names(response):
    return sorted(each.partition("=")[0] for each in response.headers.get_list("set-cookie"))


def send_as_written(visitor, method, target, **options):
    return visitor.request(method, "/", extensions={"target": target.encode()}, **options)


class TestWithRoom:
    def test_a_spike_passes_exactly_the_capacity(self, browser, room, queue):
        """It comes first, because a hold of an earlier test would run out meanwhile."""
        stats = room.call("GET", f"/queues/{queue}/stats")
        room.change(queue, capacity=stats["active"] + stats["held"] + 3)
        with ThreadPoolExecutor(5) as threads:
            replies = threads.map(lambda each: each.get("/"), [browser() for _ in range(10)])
            assert sorted(each.status_code for each in replies) == [200] * 3 + [302] * 7

    def test_a_newcomer_sees_no_redirect_and_the_cookie_makes_the_session(
        self, browser, room, queue
    ):
        ana = browser()
        first = ana.post("/pay", data={"seat": "7"})
        assert (first.status_code, first.json()["ticket"]) == (200, None)
        ticket = room.read(ana.get("/").json()["ticket"])
        assert ana.cookies[f"wr_session_{queue}"] == ticket["sessionToken"]
        third = ana.get("/")
        assert (third.json()["ticket"], cookie_names(third)) == (ticket["id"], ["own"])
        for name, value in SHAREABLE.items():
            assert set(third.headers[name].split(", ")) == set(value.split(", "))

    @pytest.mark.parametrize(("path", "status"), [("/", 200), ("/missing", 404), ("/stream", 200)])
    def test_a_reply_with_our_cookie_keeps_the_sites_and_cannot_be_shared(
        self, connector, browser, room, queue, path, status
    ):
        ana = browser()
        for _hold_then_session in range(2):
            response = ana.get(path)
            assert response.status_code == status
            assert cookie_names(response) == ["own", f"wr_session_{queue}"]
            assert "private" in response.headers["cache-control"]
            controls = [response.headers.get(name, "") for name in SHAREABLE]
            if connector == "nginx":
                # It can only add to the site's headers, and `no-store` outranks the rest.
                assert all(each.endswith("no-store") for each in controls)
            else:
                assert not re.search("public|max-age=[1-9]", " ".join(controls))
        assert room.read(response.json()["ticket"])["status"] == "admitted"

    def test_one_visitors_cookie_never_serves_another(self, browser):
        first = enter(browser())
        ivo = browser()
        assert ivo.get("/").json()["ticket"] is None
        assert ivo.get("/").json()["ticket"] not in (None, first)

    def test_a_crawler_gets_pages_and_takes_no_session(self, browser, counts):
        before, crawler = counts(), browser(GOOGLEBOT)
        for number in range(5):
            crawler.cookies.clear()
            assert crawler.get(f"/page/{number}").json()["ticket"] is None
        assert counts() == before

    def test_a_form_is_sent_after_its_session_has_ended(self, browser, room):
        ana = browser()
        ana.get("/")
        # The connector has not checked this token yet, so it has no yes to remember.
        first = ana.get("/").json()["ticket"]
        room.complete({"id": first})
        assert ana.post("/pay", data={"seat": "7"}).status_code == 200
        assert ana.get("/").json()["ticket"] not in (None, first)

    def test_the_site_key_reaches_neither_the_site_nor_the_visitor(self, browser, site_key):
        ana = browser()
        for _ in range(3):
            response = ana.get("/")
            assert "Firefox" in response.text
            assert site_key not in f"{response.headers.multi_items()} {response.text}"

    @middleware_only
    def test_the_service_hears_nothing_private(self, browser, relay):
        private = {"authorization": "Bearer secret", "cookie": "login=secret", "x-a": "secret"}
        browser().get("/", headers=private | {"x-forwarded-uri": "/secret"})
        assert len(relay.heard) == 1
        assert "secret" not in str(relay.heard)

    @middleware_only
    def test_the_address_is_the_frameworks_or_the_sites_own_choice(self, browser, relay):
        claims = {"x-visitor": "203.0.113.7", "x-waiting-room-address": "203.0.113.8"}
        ana = browser()
        ana.get("/", headers=claims), ana.get("/lenient", headers=claims)
        addresses = [each["x-waiting-room-address"] for each in relay.heard]
        assert addresses == ["127.0.0.1", "203.0.113.7"]


@pytest.mark.usefixtures("full")
class TestWhenFull:
    def test_a_visitor_waits_and_comes_back(self, browser, site_url, room, queue):
        ana, news = browser(), "https://news.example/a?b=c"
        query = waiting_page_query(ana.get("/cart?a=1", headers={"referer": news}), room, queue)
        assert query == {"returnTo": f"{site_url}/cart?a=1", "referrer": news}
        room.change(queue, capacity=ROOMY)
        ticket = room.join(queue)
        response = ana.get(room.way_back(ticket, query["returnTo"]), follow_redirects=True)
        assert (response.url, response.json()["ticket"]) == (query["returnTo"], ticket["id"])

    def test_whoever_is_inside_stays_inside(self, browser, room, queue):
        room.change(queue, capacity=ROOMY)
        ana = browser()
        ticket_id = enter(ana)
        room.change(queue, capacity=0)
        assert browser().get("/").status_code == 302
        assert ana.post("/pay").json()["ticket"] == ticket_id

    def test_a_form_gets_a_page_in_its_language_that_leads_back(self, browser, site_url, line):
        headers = {"referer": f"{site_url}/cart", "accept-language": "hr"}
        page = browser().post("/pay", data={"seat": "7"}, headers=headers)
        assert (page.status_code, page.headers["content-type"]) == (401, "text/html; charset=utf-8")
        assert f'<a href="{escape(line("/cart"))}">Stani u red</a>' in page.text

    def test_a_script_is_never_redirected_and_learns_the_way(self, browser, site_url, queue, line):
        script = {"sec-fetch-mode": "cors", "referer": f"{site_url}/cart", "origin": site_url}
        fetched = browser().get("/api", headers=script)
        assert_problem(fetched, 401, "invalid_credentials", queue)
        assert fetched.json()["waitingPage"] == line("/cart")
        assert fetched.headers["x-waiting-room-page"] == line("/cart")
        assert fetched.headers["access-control-allow-origin"] == site_url
        htmx = {"hx-request": "true", "hx-current-url": f"{site_url}/seats"}
        assert browser().get("/row/3", headers=htmx).headers["hx-redirect"] == line("/seats")

    def test_a_crawler_is_told_to_come_back(self, browser, queue):
        refused = browser("bingbot/2.0").get("/news", headers={"accept": "*/*"})
        assert_problem(refused, 503, "line", queue)
        assert refused.headers["retry-after"] == "600"

    def test_a_preflight_passes_and_nothing_that_only_looks_like_one(self, browser, site_url):
        ana, preflight = browser(), {"origin": site_url, "access-control-request-method": "PUT"}
        passed = ana.options("/api", headers=preflight)
        assert (passed.status_code, cookie_names(passed)) == (200, ["own"])
        for refused in [
            ana.options("/api", headers=preflight | {"origin": "https://elsewhere.example"}),
            ana.request("OPTIONS", "/api", headers=preflight, content=b"order"),
            ana.options("/api", headers=preflight | {"x-http-method-override": "POST"}),
            ana.post("/api", headers=preflight),
        ]:
            assert refused.status_code == 401

    def test_open_paths(self, browser):
        ana = browser()
        for method, target, is_open in [
            ("GET", "/robots.txt?x=/..;", True),
            ("HEAD", "/.well-known/acme-challenge/a", True),
            ("POST", "/robots.txt", False),
            ("POST", "/notify", True),
            ("GET", "/notify/more", False),
            ("GET", "/Notify", False),
            ("GET", "/assets/a/b%20c.png", True),
            ("GET", "/theme/a.css", True),
            ("GET", "/theme/a_css", False),
            ("GET", "/pay?a.css", False),
            ("GET", "/ko%C5%A1ara/[1]", True),
            ("GET", "/ko%C5%A1ara/1", False),
            *(("GET", f"/assets/{rest}", False) for rest in ["../pay", "%5c", "%2e%2E/pay"]),
            *(("GET", f"/assets/{rest}", False) for rest in ["..%2Fpay", "%252e"]),
            *(("GET", f"/pay{mark}.css", False) for mark in [";", "%3F", "%00"]),
        ]:
            assert send_as_written(ana, method, target).is_success == is_open, (method, target)

    def test_a_visitor_cannot_name_another_path(self, browser, site_url, connector):
        host = site_url.removeprefix("http://")
        # workerd makes the URL of this header, so there the site too would see /notify.
        in_the_host = [] if connector == "workerd" else [{"host": f"{host}/notify?"}]
        for claim in [
            {"x-waiting-room-url": f"{site_url}/notify"},
            {"x-forwarded-uri": "/notify"},
            {"x-forwarded-host": f"{host}/notify?"},
            {"x-forwarded-proto": f"{site_url}/notify?"},
            *in_the_host,
        ]:
            assert not browser().post("/pay", headers=claim).is_success, claim


class TestOpenPaths:
    def test_there_is_no_session_and_no_slot_is_taken(self, browser):
        ana = browser()
        assert cookie_names(ana.get("/robots.txt")) == ["own"]
        enter(ana)
        assert ana.get("/robots.txt").json()["ticket"] is None

    def test_a_code_is_exchanged_there(self, browser, site_url, room, queue):
        ana, ticket = browser(), room.join(queue)
        response = ana.get(room.way_back(ticket, f"{site_url}/notify"), follow_redirects=True)
        assert (response.status_code, response.url) == (200, f"{site_url}/notify")
        assert ana.get("/").json()["ticket"] == ticket["id"]


class TestOutage:
    @with_own_outage_page
    def test_a_visitor_gets_a_page_that_retries_and_a_program_a_problem(
        self, browser, relay, queue
    ):
        ana = browser()
        with relay.down():
            page, form = ana.get("/cart"), ana.post("/pay")
            fetched = ana.get("/api", headers={"accept": "application/json"})
        for each in (page, form):
            assert (each.status_code, "no-store" in each.headers["cache-control"]) == (503, True)
            assert each.headers["content-type"].startswith("text/html")
            assert 'name="viewport"' in each.text
        assert ['http-equiv="refresh"' in each.text for each in (page, form)] == [True, False]
        assert_problem(fetched, 503, "unavailable", queue)
        assert ana.get("/cart").status_code == 200

    @with_own_outage_page
    def test_the_page_has_the_services_own_texts(self, browser, relay):
        ana = browser()
        with relay.down():
            for language in LANGUAGES:
                said = translations("guard", language).gettext
                headers = {"accept-language": f"{language.upper()}-CH, ja;q=0.9, fr;q=0.1"}
                page, form = ana.get("/", headers=headers), ana.post("/", headers=headers)
                assert f'lang="{language}"' in page.text
                for text, response in [
                    ("We'll be right back", page),
                    ("We cannot let you in just now. This page tries again by itself.", page),
                    ("Try again", page),
                    (
                        "Your form was not sent. Reload this page in a moment to send it again.",
                        form,
                    ),
                ]:
                    assert said(text) in response.text

    @middleware_only
    def test_middleware_keeps_open_paths_open_and_can_fail_open(self, browser, relay):
        ana = browser()
        with relay.down():
            for path in ["/robots.txt", "/assets/a.png", "/lenient"]:
                response = ana.get(path)
                assert (response.json()["ticket"], cookie_names(response)) == (None, ["own"])
            assert ana.get("/notify?wr_code=a").headers["location"].endswith("/notify")
