"""The recipes while the service cannot be reached, failing closed and failing open."""

import re
from html import unescape

import httpx
import pytest

from tests.integrations.proxies import FAIL_OPEN, proxy
from tests.integrations.room import PAGE, assert_problem, new_client
from waiting_room.api.gate import pages
from waiting_room.i18n import LANGUAGES


# Traefik answers a bare 500 when its call fails, and has no setting for it.
@pytest.fixture(scope="module", params=["nginx", "caddy"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def queue(room):
    return room.new_queue(capacity=0)


@pytest.fixture
def values(relay, queue, unmodified_site):
    return {"service_url": relay.url, "site_url": unmodified_site, "queue_id": queue}


def meaning_of(page):
    """Its language, heading, text and link, and how soon it retries."""
    patterns = (
        'lang="(.*?)"',
        "<h1.*?>(.*?)<",
        "<p>(?:<a.*?>)?(.*?)<",
        r'"refresh" content="(\d+)',
    )
    return [[unescape(each) for each in re.findall(pattern, page)] for pattern in patterns]


def test_the_proxy_says_what_the_gate_would_have_said(name, tmp_path, relay, queue, values):
    with proxy(name, tmp_path, **values) as url, new_client(url) as site, relay.down():
        for wish in [*LANGUAGES, "it-IT,fr-CH;q=0.9,de;q=0.8", "EN,de;q=0.5", "ja", "<b>", ""]:
            for method, refresh_seconds in (("GET", 5), ("POST", None)):
                response = site.request(method, "/a.pdf", headers=PAGE | {"accept-language": wish})
                expected = pages.render(wish, "unavailable", "/", refresh_seconds).decode()
                assert meaning_of(response.text) == meaning_of(expected)
                assert response.status_code == 503
                assert response.headers["content-type"] == "text/html; charset=utf-8"
                assert response.headers["cache-control"] == "no-store"
        for headers in ({}, PAGE | {"x-session-token": "a"}):
            assert_problem(site.post("/pay", headers=headers), 503, "unavailable", queue)


def test_failing_open_lets_a_whole_request_in_with_no_identity(name, tmp_path, relay, values):
    with proxy(name, tmp_path, edits=FAIL_OPEN[name], **values) as url, new_client(url) as site:

        def assert_passes():
            response = site.post("/pay", headers={"x-waiting-room-subject": "admin"}, content="7")
            assert (response.json()["body"], "admin" in response.text) == ("7", False)
            assert "wr_site_" not in response.text

        with relay.down():
            assert_passes()
            assert site.get("/broken").status_code == 500

        def as_a_load_balancer(reply):
            reply.status, reply.headers, reply.body = 503, {}, b"no backend"

        relay.alter = as_a_load_balancer
        assert_passes()


def test_failing_open_does_not_wait_for_a_service_that_hangs(name, tmp_path, relay, values):
    with (
        proxy(name, tmp_path, edits=FAIL_OPEN[name], is_patient=False, **values) as url,
        new_client(url) as site,
        relay.hanging(),
    ):
        assert site.get("/pay").json()["target"] == "/pay"


@pytest.mark.parametrize("each", FAIL_OPEN)
def test_no_request_can_pass_for_an_outage(each, tmp_path, room, values):
    values["service_url"] = room.url
    host = "%" * 7000
    odd_ones = [
        {"hx-request": "true", "hx-boosted": "true", "host": host},
        {"hx-request": "true", "host": "a", "referer": f"http://a/{'%' * 8000}"},
        {f"x-{number}": "x" * 7000 for number in range(4)},
        {f"x-{number}": "x" * 7000 for number in range(130)},
        {f"x-{number}": "x" for number in range(900)},
        {"connection": "X-Forwarded-Uri, X-Forwarded-Method"},
        {"expect": "100-continue"},
    ]
    with proxy(each, tmp_path, edits=FAIL_OPEN[each], **values) as url, new_client(url) as site:
        crawler = site.get("/", headers=PAGE | {"user-agent": "Googlebot/2.1"})
        assert (crawler.status_code, crawler.headers["x-waiting-room-reason"]) == (503, "line")
        for headers in odd_ones:
            for target in ("/pay", f"/pay?{'&' * 8000}"):
                assert not reaches_site(site, target, headers), list(headers)[:3]


def reaches_site(site, target, headers):
    try:
        return "x-site" in site.get(target, headers=headers).headers
    except httpx.TransportError:
        return False
