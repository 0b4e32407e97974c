"""Chromium and one middleware of each language. The site and the line are different sites."""

import pytest
from playwright.async_api import expect

from tests.integrations.servers import conformance_site
from tests.support.browser import PHONE, chromium, new_page


@pytest.fixture
def queue(room):
    return room.new_queue(capacity=1, joinPolicy="backend")


@pytest.fixture(params=["starlette", "express", "symfony"])
def origin(request, tmp_path, room, relay, queue):
    environment = {
        "WAITING_ROOM_URL": relay.url,
        "WAITING_ROOM_PUBLIC_URL": room.url,
        "QUEUE_ID": queue,
    }
    with conformance_site(request.param, tmp_path, environment) as url:
        origin = url.replace("127.0.0.1", "shop.localhost")
        room.change(queue, allowedOrigins=[origin])
        yield origin


async def test_a_strict_login_survives_the_line_and_an_outage_ends_by_itself(
    tmp_path, room, relay, queue, origin
):
    ahead, ticket = room.join(queue), room.join(queue, subject="ana")
    asked_for = f"{origin}/member/{queue}"
    async with chromium() as browser:
        page = await new_page(browser, viewport=PHONE, is_mobile=True, locale="hr-HR")
        login = {"name": "login", "value": "ana", "url": origin, "sameSite": "Strict"}
        await page.context.add_cookies([login])
        with relay.down():
            await page.goto(f"{asked_for}#row-7")
            await expect(page.locator("h1")).to_have_text("Vraćamo se uskoro")
            await page.screenshot(path=tmp_path / "outage.png")
            assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

        await expect(page.locator("body")).to_have_attribute("data-screen", "sign_in")
        handed = f"#ticket={ticket['id']}&token={ticket['ticketToken']}"
        await page.goto(page.url.removesuffix("#row-7") + handed)
        await expect(page.locator("body[data-screen=waiting] #position")).to_have_text("1")
        room.complete(ahead)
        await page.wait_for_url(lambda url: url.removesuffix("#row-7") == asked_for)
        await expect(page.locator("body")).to_contain_text(ticket["id"])
