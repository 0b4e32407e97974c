"""Continuing on another device, as the page offers it."""

import pytest
from playwright.async_api import expect

from tests.page.steps import address, at_place, on_screen, press, ticket_id_on, waiting_page
from tests.support.browser import PHONE, assert_accessible

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def link_from(page):
    await press(page, "Continue on another device")
    await expect(page.get_by_role("img", name="QR code of the link")).to_be_visible()
    link = await page.get_by_role("textbox", name="Link").input_value()
    await assert_accessible(page)
    await press(page, "Back to my place")
    return link


async def test_a_phone_takes_the_place_on_a_press_and_both_get_in(visitor, backend, site):
    queue_id = await backend.create_queue(capacity=0, allowed_origins=[site.url])
    laptop, phone, stranger = await visitor(), await visitor(viewport=PHONE), await visitor()
    await laptop.goto(address(backend, queue_id, returnTo=f"{site.url}/seats?block=A"))
    await at_place(laptop, 1)
    link = await link_from(laptop)

    # A chat's preview, or a virus scanner, opens the link first.
    for device in [stranger, phone]:
        await device.goto(link)
        await on_screen(device, "transfer")
    await press(phone, "Continue here")
    await at_place(phone, 1)
    assert await ticket_id_on(phone) == await ticket_id_on(laptop)
    assert "#" not in phone.url
    await press(stranger, "Continue here")
    await on_screen(stranger, "link_used")
    assert (await backend.stats(queue_id))["totals"]["joined"] == 1

    await backend.change(queue_id, capacity=1)
    for device in [laptop, phone]:
        await device.wait_for_url(f"{site.url}/seats?block=A&wr_code=*")


async def test_a_live_place_is_replaced_only_after_asking(visitor, backend):
    _, laptop = await waiting_page(visitor, backend)
    phone = await visitor()
    await phone.goto(laptop.url)
    await at_place(phone, 2)
    link = await link_from(laptop)

    for answer, place in [("Keep my place", 2), ("Use the link’s place", 1)]:
        await phone.goto(link)
        await on_screen(phone, "replace")
        await expect(phone.locator("#position")).to_have_text("2")
        await press(phone, answer)
        await at_place(phone, place)
    await phone.reload()
    await at_place(phone, 1)


async def test_a_link_opened_where_it_was_made_asks_and_spends_nothing(visitor, backend):
    _, laptop = await waiting_page(visitor, backend)
    link = await link_from(laptop)
    tab, phone = await laptop.context.new_page(), await visitor()
    await tab.goto(link)
    await at_place(tab, 1)

    await phone.goto(link)
    await press(phone, "Continue here")
    await at_place(phone, 1)


async def test_a_link_that_was_cut_short_is_explained_and_leads_on(visitor, backend):
    _, laptop = await waiting_page(visitor, backend)
    phone = await visitor()
    await phone.goto((await link_from(laptop))[:-30])
    await press(phone, "Continue here")
    await on_screen(phone, "link_used")
    await press(phone, "Continue without it")
    await at_place(phone, 2)
