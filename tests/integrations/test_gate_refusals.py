"""What passes the gate with no session, and where each refusal leads."""

from html import escape
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from tests.integrations.gate import SITE, Visitor, forwarded
from tests.integrations.room import assert_problem, cookies_of, waiting_page_query
from tests.support.api import bearer
from waiting_room.api import gate
from waiting_room.i18n import LANGUAGES, LOCALES_DIR

GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


@pytest.fixture(scope="module")
def queue(room):
    open_paths = ["/robots.txt", "/.well-known/*", "/notify", "/assets/*", "*.css", "/košara/[1]"]
    return room.new_queue(allowedOrigins=[SITE], openPaths=open_paths)


@pytest.fixture
def visitor(proxy, queue):
    return Visitor(proxy, queue, None)


@pytest.fixture
def line(room, queue):
    return lambda path: f"{room.url}/wait/{queue}?returnTo={quote(SITE + path, safe='')}"


@pytest.mark.parametrize(
    ("method", "target", "is_open"),
    [
        ("GET", "/robots.txt?x=/..;", True),
        ("HEAD", "/.well-known/acme-challenge/a", True),
        ("POST", "/robots.txt", False),
        ("POST", "/notify", True),
        ("GET", "/notify/more", False),
        ("GET", "/Notify", False),
        ("GET", "/assets/a/b%20c.png", True),
        ("GET", "/theme/a.css", True),
        ("GET", "/pay?a.css", False),
        ("GET", "/ko%C5%A1ara/[1]", True),
        ("GET", "/ko%C5%A1ara/1", False),
        *(("GET", f"/assets/{rest}", False) for rest in ["../pay", ".", "..\\pay", "%5c"]),
        *(("GET", f"/assets/{rest}", False) for rest in ["%2e%2E/pay", "..%2Fpay", "%252e"]),
        *(("GET", f"/pay{mark}.css", False) for mark in [";", "#", "%3F", "%00"]),
    ],
)
def test_open_paths(visitor, method, target, is_open):
    assert (visitor.ask(target, method).status_code == 200) == is_open


def test_an_open_path_has_no_identity_and_claims_nothing(proxy, room):
    ticket = room.join(room.new_queue(claimTtlSeconds=600))
    visitor = Visitor(proxy, ticket["queueId"], None)
    for _ in range(2):
        response = visitor.ask("/favicon.ico", **cookies_of(ticket))
        assert (response.status_code, response.headers["x-waiting-room-ticket"]) == (200, "")
    assert room.read(ticket["id"])["claimBy"] == ticket["claimBy"]


def test_after_a_subpath_each_spelling_of_the_path_must_be_open(proxy, queue):
    for subpath, headers, status in [
        ("/assets/a.png", {}, 200),
        ("/assets/..%2Fpay", {}, 401),
        ("/pay", forwarded("/assets/a.png"), 401),
        ("/pay?middleware=true", {"x-waiting-room-url": f"{SITE}/notify"}, 401),
    ]:
        assert proxy.get(f"/gate/{queue}{subpath}", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("method", "subpath", "claimed", "status"),
    [
        ("OPTIONS", "/pay", "OPTIONS", 200),
        ("GET", "/pay", "OPTIONS", 401),
        ("POST", "/pay", "OPTIONS", 401),
        ("POST", "/robots.txt", "GET", 401),
        ("POST", "/notify", "GET", 200),
    ],
)
def test_after_a_subpath_a_visitor_cannot_claim_another_method(
    proxy, queue, method, subpath, claimed, status
):
    headers = {"origin": SITE, "access-control-request-method": "PUT"}
    headers["x-forwarded-method"] = claimed
    assert proxy.request(method, f"/gate/{queue}{subpath}", headers=headers).status_code == status


def test_a_path_that_is_named_twice_is_not_open(proxy, queue):
    headers = [*forwarded("/robots.txt?").items(), ("x-forwarded-uri", "/pay")]
    assert proxy.get(f"/gate/{queue}", headers=headers).status_code == 401


def test_a_visitor_behind_a_proxy_cannot_speak_as_middleware(visitor):
    claim = {"x_waiting_room_url": f"{SITE}/notify"}
    assert visitor.ask("/pay", options="middleware=true", **claim).status_code == 401


def test_a_code_is_exchanged_on_an_open_path(visitor, room, queue):
    ticket = room.join(queue)
    address = httpx.URL(room.way_back(ticket, f"{SITE}/notify")).raw_path.decode()
    assert visitor.ask(address).headers["location"] == f"{SITE}/notify?wr_check=1"
    assert visitor.headers["cookie"] == cookies_of(ticket)["cookie"]
    for again in [address, "/notify?wr_check=1"]:
        assert visitor.ask(again, cookie="").headers["location"] == f"{SITE}/notify"


@pytest.mark.parametrize(
    ("more", "passes"),
    [
        ({}, True),
        ({"x_forwarded_content_length": "0"}, True),
        ({"origin": "https://elsewhere.example"}, False),
        ({"access_control_request_method": ""}, False),
        ({"x_forwarded_method": "POST"}, False),
        ({"x_forwarded_content_length": "10"}, False),
        ({"x_forwarded_content_length": "chunked"}, False),
        ({"content_type": "application/json"}, False),
        ({"x_http_method_override": "POST"}, False),
    ],
)
def test_a_preflight_passes(visitor, more, passes):
    preflight = {"origin": SITE, "access_control_request_method": "PUT"}
    assert (visitor.ask("/api", "OPTIONS", **preflight | more).status_code == 200) == passes


def test_a_form_gets_a_page_that_leads_back_to_where_it_was(visitor, room, queue, line):
    ticket = room.join(queue)
    room.complete(ticket)
    headers = cookies_of(ticket) | {"referer": f"{SITE}/cart?a=<b>", "accept_language": "de-AT"}
    page = visitor.ask("/pay", "POST", **headers)
    assert (page.status_code, page.headers["content-type"]) == (401, "text/html; charset=utf-8")
    assert "<h1>Ihre Zeit ist abgelaufen</h1>" in page.text
    assert f'<a href="{escape(line("/cart?a=<b>"))}">Anstellen</a>' in page.text
    foreign = visitor.ask("/pay", "POST", referer=f"{SITE}.evil.example/")
    assert foreign.headers["x-waiting-room-page"] == f"{room.url}/wait/{queue}"


def test_a_script_is_never_redirected_and_learns_the_way(visitor, queue, line):
    fetched = visitor.ask("/api", sec_fetch_mode="cors", referer=f"{SITE}/cart", origin=SITE)
    assert_problem(fetched, 401, "invalid_credentials", queue)
    assert fetched.json()["waitingPage"] == fetched.headers["x-waiting-room-page"] == line("/cart")
    assert fetched.headers["access-control-allow-origin"] == SITE
    htmx = {"hx_request": "true", "hx_current_url": f"{SITE}/seats"}
    assert visitor.ask("/row/3", **htmx).headers["hx-redirect"] == line("/seats")
    assert visitor.ask("/news", hx_boosted="true", **htmx).headers["hx-redirect"] == line("/news")
    assert visitor.ask("/news", sec_fetch_mode="navigate").headers["location"] == line("/news")


@pytest.mark.parametrize("step", ["wr_code=spent", "wr_check=1"])
def test_nor_is_a_script_that_fetches_a_step_of_the_way_back(visitor, line, step):
    refused = visitor.ask(f"/api?{step}", sec_fetch_mode="cors", referer=f"{SITE}/cart")
    assert (refused.status_code, refused.json()["waitingPage"]) == (401, line("/cart"))


def test_a_crawler_is_told_to_come_back_and_a_preview_is_led_to_the_page(visitor, queue, line):
    refused = visitor.ask("/news", user_agent=GOOGLEBOT, accept="*/*")
    assert_problem(refused, 503, "line", queue)
    assert refused.headers.get_list("retry-after") == ["600"]
    failing_open = visitor.ask("/", options="redirect=true&failOpen=true", user_agent=GOOGLEBOT)
    assert failing_open.status_code == 503
    assert visitor.ask("/news", options="", user_agent=GOOGLEBOT).status_code == 401
    for name, status in [("AccessibilityBot", 503), ("x" * 31 + "Bot", 302)]:
        assert visitor.ask("/", user_agent=f"Yandex{name}").status_code == status
    preview = visitor.ask("/news", user_agent="facebookexternalhit/1.1", accept="*/*")
    assert preview.headers["location"] == line("/news")


def test_the_referrer_comes_back_to_the_site(visitor, room, queue):
    referrer = "https://news.example/a?b=c&d=%C5%A1"
    query = waiting_page_query(visitor.ask("/?utm=1", referer=referrer), room, queue)
    assert query == {"returnTo": f"{SITE}/?utm=1", "referrer": referrer}
    assert "referrer" not in visitor.ask("/", referer=f"{SITE}/news").headers["location"]
    ticket = room.join(queue)
    path, token = f"/tickets/{ticket['id']}/codes", bearer(ticket["ticketToken"])
    address = httpx.URL(room.post(path, json=query, headers=token).json()["url"])
    back = visitor.ask(address.raw_path.decode())
    assert back.headers["location"] == f"{SITE}/?utm=1&wr_check=1"
    assert back.headers.get_list("set-cookie")[1] == (
        f"wr_referrer={quote(referrer, safe='')}; Max-Age=60; Path=/; SameSite=Lax; Secure"
    )


def test_the_way_back_from_another_site_goes_by_a_page_of_this_one(visitor, room, queue):
    ticket = room.join(queue)
    address = httpx.URL(room.way_back(ticket, f"{SITE}/pay?a=1")).raw_path.decode()
    page = visitor.ask(address, sec_fetch_site="cross-site")
    assert f'content="0; url={SITE}/pay?a=1&amp;wr_check=1"' in page.text
    assert visitor.headers["cookie"] == cookies_of(ticket)["cookie"]


def test_a_browser_keeps_the_cookies_of_eight_queues(visitor, room, queue):
    address = httpx.URL(room.way_back(room.join(queue), SITE)).raw_path.decode()
    earlier = "; ".join(f"wr_session_q{number}=x" for number in range(9))
    cookies = visitor.ask(address, cookie=f"own=1; {earlier}").headers.get_list("set-cookie")
    assert [each.partition("; Path")[0] for each in cookies[1:]] == [
        "wr_session_q0=; Max-Age=0",
        "wr_session_q1=; Max-Age=0",
    ]


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_each_language_has_every_text(language):
    sources = [("**.html", "jinja2.ext:babel_extract")]
    said = {found[2] for found in extract_from_dir(Path(gate.__file__).parent, sources)}
    with (LOCALES_DIR / language / "guard.po").open("rb") as source:
        assert {entry.id for entry in read_po(source) if entry.id and entry.string} == said


def test_middleware_may_choose_a_status_that_has_no_name(proxy, queue):
    refused = proxy.get(f"/gate/{queue}?middleware=true&refusalStatus=460")
    assert_problem(refused, 460, "invalid_credentials", queue)
