import time
from urllib.parse import urlencode

from playwright.async_api import expect

from tests.support.api import eventually

VISIBILITY_CHANGE = "new Event('visibilitychange', { bubbles: true })"


def address(api, queue_id, **query):
    return f"{api.url}/wait/{queue_id}?{urlencode(query)}".removesuffix("?")


def handover(ticket):
    return f"#ticket={ticket['id']}&token={ticket['ticketToken']}"


async def on_screen(page, name):
    await expect(page.locator("body")).to_have_attribute("data-screen", name)


async def at_place(page, position):
    await on_screen(page, "waiting")
    await expect(page.locator("#position")).to_have_text(str(position))


async def ticket_id_on(page):
    return await page.locator("#reference").text_content()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def waiting_page(visitor, backend, **settings):
    queue_id = await backend.create_queue(**{"capacity": 0} | settings)
    page = await visitor()
    await page.goto(address(backend, queue_id))
    await at_place(page, 1)
    return queue_id, page


async def stop_time(page):
    """Before the page loads. Its timers then run only when the test moves its clock."""
    await page.clock.install()
    await page.clock.pause_at(time.time() + 5)


async def set_visible(page, is_visible):
    """A headless page is always visible, so this tells it what a phone's browser would."""
    await page.evaluate(f"{visibility(is_visible)}; document.dispatchEvent({VISIBILITY_CHANGE})")


def visibility(is_visible):
    state = "visible" if is_visible else "hidden"
    described = f"{{ value: '{state}', configurable: true }}"
    return f"void Object.defineProperty(document, 'visibilityState', {described})"


async def status_says(api, queue_id, **fields):
    """Waits out the moment for which the service keeps the page's status."""

    async def says():
        return fields.items() <= (await api.get(f"/wait/{queue_id}/status")).json().items()

    await eventually(says)


async def preview(page, screen):
    """Several times quicker than loading a page for each screen."""
    await page.evaluate("(screen) => void (location.hash = screen)", screen)
    await on_screen(page, screen)
