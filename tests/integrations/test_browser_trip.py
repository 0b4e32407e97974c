"""Chromium goes from the site to the line and back. The two are on different loopback hosts."""

import json

import pytest
from playwright.async_api import async_playwright, expect

from tests.integrations.proxies import PROXIES, proxy
from tests.integrations.servers import conformance_site
from tests.support.browser import QUIET_FLAGS, chromium, new_page
from tests.support.programs import require

BLOCK = 2
"""In Chromium's site settings."""


@pytest.fixture
def queue(room):
    return room.new_queue(capacity=1)


@pytest.fixture
def asked_for(request, tmp_path, room, queue, unmodified_site):
    if request.param in PROXIES:
        addresses = {"service_url": room.url, "site_url": unmodified_site}
        site = proxy(request.param, tmp_path, queue_id=queue, **addresses)
    else:
        environment = {"WAITING_ROOM_URL": room.url, "WAITING_ROOM_PUBLIC_URL": room.url}
        site = conformance_site(request.param, tmp_path, environment | {"QUEUE_ID": queue})
    with site as url:
        origin = url.replace("127.0.0.1", "shop.localhost")
        room.change(queue, allowedOrigins=[f"{origin.upper()}/"])
        yield f"{origin}/fixed?seat=A%2F1&name=%C5%A0ime+K#row-7"


@pytest.mark.parametrize("asked_for", [*PROXIES, "starlette"], indirect=True)
async def test_a_visitor_waits_and_returns_to_the_page_first_asked_for(room, queue, asked_for):
    ahead = room.join(queue)
    async with chromium() as browser:
        page = await new_page(browser)
        addresses = []
        page.on("request", lambda r: r.is_navigation_request() and addresses.append(r.url))
        await page.goto(asked_for)
        await expect(page.locator("body[data-screen=waiting] #position")).to_have_text("1")
        assert page.url.startswith(f"{room.url}/wait/{queue}?")

        room.complete(ahead)
        await page.wait_for_url(lambda url: url == asked_for)
        (cookie,) = await page.context.cookies(asked_for)
        session = room.access({"queueId": queue, "sessionToken": cookie["value"]}).json()
        await expect(page.locator("body")).to_contain_text(session["ticketId"])
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
        assert not [address for address in addresses if cookie["value"] in address]

        # With the cookie gone, the spent code leads back to the ticket, and so to a new code.
        await page.context.clear_cookies()
        (spent,) = [address for address in addresses if "wr_code=" in address]
        await page.goto(f"{spent}#row-7", wait_until="commit")
        await page.wait_for_url(lambda url: url == asked_for)
        await expect(page.locator("body")).to_contain_text(session["ticketId"])


@pytest.mark.parametrize("asked_for", PROXIES, indirect=True)
async def test_the_trip_keeps_a_strict_login_and_the_referrer(room, queue, asked_for):
    ahead, asked_for = room.join(queue), asked_for.partition("#")[0]
    async with chromium() as browser:
        page = await new_page(browser)
        login = {"name": "login", "value": "ana", "domain": "shop.localhost", "path": "/"}
        await page.context.add_cookies([login | {"sameSite": "Strict"}])
        await page.goto(asked_for, referer="https://news.example/tickets")
        await expect(page.locator("body[data-screen=waiting] #position")).to_have_text("1")
        room.complete(ahead)
        await page.wait_for_url(lambda url: url == asked_for)
        await expect(page.locator("body")).to_contain_text("login=ana")
        cookies = (await page.evaluate("document.cookie")).split("; ")
        assert "wr_referrer=https%3A%2F%2Fnews.example%2Ftickets" in cookies


@pytest.mark.parametrize("asked_for", ["starlette"], indirect=True)
async def test_a_backend_hands_its_users_ticket_to_the_page(room, queue, asked_for):
    room.change(queue, joinPolicy="backend")
    ahead, ticket = room.join(queue), room.join(queue, subject="ana")
    asked_for = asked_for.replace("/fixed?", f"/member/{queue}?user=ana&").partition("#")[0]
    async with chromium() as browser:
        page = await new_page(browser)
        await page.goto(asked_for)
        await expect(page.locator("body")).to_have_attribute("data-screen", "sign_in")
        await page.goto(f"{page.url}#ticket={ticket['id']}&token={ticket['ticketToken']}")
        await expect(page.locator("body[data-screen=waiting] #position")).to_have_text("1")
        room.complete(ahead)
        await page.wait_for_url(lambda url: url == asked_for)
        await expect(page.locator("body")).to_contain_text(ticket["id"])


@pytest.mark.parametrize(
    ("asked_for", "refused_for", "screen", "codes_spent"),
    [
        ("nginx", "shop.localhost", "cookies", 1),
        ("starlette", "shop.localhost", "cookies", 1),
        ("caddy", "127.0.0.1", "storage", 0),
    ],
    indirect=["asked_for"],
)
async def test_a_browser_that_refuses_cookies_gets_an_explanation(
    tmp_path, asked_for, refused_for, screen, codes_spent
):
    profile = tmp_path / "profile" / "Default"
    profile.mkdir(parents=True)
    exceptions = {"cookies": {f"{refused_for},*": {"setting": BLOCK}}}
    preferences = {"profile": {"content_settings": {"exceptions": exceptions}}}
    (profile / "Preferences").write_text(json.dumps(preferences))
    program = require("chromium", "chromium-browser", "google-chrome")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch_persistent_context(
            profile.parent, executable_path=program, args=QUIET_FLAGS, locale="en-GB"
        ) as browser,
    ):
        page = browser.pages[0]
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        await page.goto(asked_for, wait_until="commit")
        await expect(page.locator(f"body[data-screen={screen}]")).to_contain_text("cookie")
        await page.wait_for_load_state("networkidle")
        assert len([address for address in addresses if "wr_code=" in address]) == codes_spent
