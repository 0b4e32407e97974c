"""Where the page sends a visitor, and where its buttons lead."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from tests.page.steps import address, at_place, handover, on_screen
from tests.support.api import body_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def links_on(page):
    return [await link.get_attribute("href") for link in await page.get_by_role("link").all()]


async def test_a_plain_link_leads_to_the_return_url_with_a_code(visitor, backend, site):
    queue_id = await backend.create_queue(
        allowed_origins=["https://first.example", site.url], return_url=f"{site.url}/seats?a=1"
    )
    page = await visitor()
    await page.goto(address(backend, queue_id), wait_until="commit")
    await page.wait_for_url(f"{site.url}/seats?a=1&wr_code=*")
    (code,) = parse_qs(urlsplit(page.url).query)["wr_code"]
    body_of(await backend.post("/access/exchange", json={"code": code, "queueId": queue_id}))


@pytest.mark.parametrize(
    ("referrer", "is_taken"), [("https://news.example/?a=1&b=%2F", True), ("x" * 600, False)]
)
async def test_the_referrer_goes_back_but_never_costs_the_turn(
    visitor, backend, site, referrer, is_taken
):
    queue_id = await backend.create_queue(capacity=0, allowed_origins=[site.url])
    url = address(backend, queue_id, returnTo=f"{site.url}/seats", referrer=referrer)
    page = await visitor()
    await page.goto(url + handover(await backend.join(queue_id)))
    await at_place(page, 1)
    await page.reload()
    await backend.change(queue_id, capacity=1)

    await page.wait_for_url(f"{site.url}/seats?*")
    assert ([referrer] in parse_qs(urlsplit(page.url).query).values()) == is_taken


async def test_the_sign_in_button_leads_to_the_sign_in_url(visitor, backend, site):
    sign_in = f"{site.url}/login?next=/seats"
    queue_id = await backend.create_queue(
        join_policy="backend", allowed_origins=[site.url], sign_in_url=sign_in
    )
    page = await visitor()
    await page.goto(address(backend, queue_id, returnTo=f"{site.url}/seats"))
    await page.get_by_role("link", name="Sign in").click()
    await expect(page).to_have_url(sign_in)

    # The guard was not told to leave that address open.
    await page.goto(address(backend, queue_id, returnTo=sign_in))
    await on_screen(page, "sign_in")
    assert await links_on(page) == []


@pytest.mark.parametrize("screen", ["sign_in", "sold_out"])
async def test_a_dead_end_offers_only_an_address_that_is_not_guarded(
    visitor, backend, site, screen
):
    queue_id = await backend.create_queue(join_policy="backend", allowed_origins=[site.url])
    if screen == "sold_out":
        await backend.post(f"/queues/{queue_id}/close", json={"reason": "sold_out"})
    news = f"{site.url}/news/today"
    page = await visitor()
    for settings, offered in [
        ({}, []),
        ({"open_paths": ["/"]}, [site.url]),
        ({"open_paths": ["/news/*"], "return_url": news}, [news]),
    ]:
        await backend.change(queue_id, **settings)
        await page.goto(address(backend, queue_id, returnTo=f"{site.url}/seats"))
        await on_screen(page, screen)
        assert await links_on(page) == offered
