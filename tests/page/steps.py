from urllib.parse import urlencode

from playwright.async_api import expect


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
