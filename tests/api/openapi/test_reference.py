"""The reference page."""

from tests.api.openapi.documents import operations
from tests.support.browser import PHONE, chromium, new_page
from waiting_room.api.openapi.reference import render_reference


async def test_it_shows_every_operation_and_loads_nothing_else(service, document):
    async with chromium() as browser:
        page = await new_page(browser, viewport=PHONE)
        requested, complaints = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        await page.goto(f"{service.url}/docs")
        assert (requested, complaints) == ([f"{service.url}/docs"], [])

        public = {name for name, each in operations(document).items() if "x-internal" not in each}
        assert public <= set(await page.locator("h3").all_inner_texts())
        join = await page.locator("#joinQueue").inner_text()
        assert all(word in join for word in ("Idempotency-Key", "0 to 7", "queue_full"))
        dead_links = await page.evaluate(
            """[...document.querySelectorAll('a[href^="#"]')]
                .map(link => link.hash.slice(1)).filter(id => !document.getElementById(id))"""
        )
        assert dead_links == []
        assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_description_stays_text(document):
    info = document["info"] | {"description": "<b>`<i>`"}
    assert "&lt;b&gt;<code>&lt;i&gt;</code>" in render_reference(document | {"info": info})
