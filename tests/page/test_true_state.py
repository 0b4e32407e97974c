"""The page says what is true now, whatever has changed and however long the visitor was away."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.page.steps import (
    address,
    at_place,
    on_screen,
    press,
    set_visible,
    status_says,
    stop_time,
    ticket_id_on,
    visibility,
    waiting_page,
)
from tests.support.api import eventually, in_seconds

pytestmark = pytest.mark.asyncio(loop_scope="module")

SOLD_OUT = {"reason": "sold_out"}
# What is left of the 5 s once the service and a CDN have kept a status, and a second has passed.
POLL_MS = 2500


async def hears_within_a_poll(page, backend, queue_id, **status):
    """For a page whose clock is stopped."""
    await status_says(backend, queue_id, **status)
    await page.clock.run_for(POLL_MS)


async def stopped_page(visitor, backend, queue_id, screen):
    page = await visitor()
    await stop_time(page)
    async with page.expect_request_finished(lambda request: request.url.endswith("/status")):
        await page.goto(address(backend, queue_id))
    await on_screen(page, screen)
    return page


@pytest.mark.parametrize("now", ["scheduled", "prequeue", "sold_out", "waiting"])
async def test_an_old_ended_ticket_makes_no_difference(visitor, backend, now):
    queue_id, page = await waiting_page(visitor, backend)
    await page.goto("about:blank")
    await backend.change(queue_id, capacity=1, session_ttl_seconds=1)

    async def has_ended():
        return (await backend.stats(queue_id))["totals"]["sessionExpired"]

    await eventually(has_ended)
    await backend.change(queue_id, capacity=0)
    if now == "sold_out":
        await backend.post(f"/queues/{queue_id}/close", json=SOLD_OUT)
    elif now != "waiting":
        pre_queue = in_seconds(1800 if now == "scheduled" else -1)
        await backend.change(queue_id, pre_queue_opens_at=pre_queue, opens_at=in_seconds(3600))

    await page.goto(address(backend, queue_id))
    await on_screen(page, now)
    await expect(page.locator("#countdown")).to_be_visible(visible=now in ("scheduled", "prequeue"))
    assert (await backend.stats(queue_id))["waiting"] == (now in ("prequeue", "waiting"))


async def test_a_tab_left_open_shows_the_new_countdown_and_needs_a_press(visitor, backend):
    queue_id, page = await waiting_page(visitor, backend)
    await backend.post(f"/queues/{queue_id}/close", json=SOLD_OUT)
    await on_screen(page, "sold_out")
    await backend.change(queue_id, pre_queue_opens_at=in_seconds(-1), opens_at=in_seconds(9000))
    await backend.post(f"/queues/{queue_id}/reopen")

    await on_screen(page, "reopening")
    await expect(page.locator("#hours")).to_have_text("02")
    assert (await backend.stats(queue_id))["waiting"] == 0
    await press(page, "Join the queue")
    await on_screen(page, "prequeue")


async def test_the_countdown_hears_a_message_and_an_early_opening(visitor, backend):
    queue_id = await backend.create_queue(capacity=0, opens_at=in_seconds(3600))
    page = await stopped_page(visitor, backend, queue_id, "scheduled")
    await expect(page.locator("#countdown")).to_be_visible()

    await backend.change(queue_id, message="We open early")
    await hears_within_a_poll(page, backend, queue_id, message="We open early")
    await expect(page.locator("#message")).to_have_text("We open early")
    await backend.change(queue_id, opens_at=None)
    await hears_within_a_poll(page, backend, queue_id, status="open")
    await at_place(page, 1)


async def test_sold_out_hears_a_message_and_a_reopening(visitor, backend):
    queue_id = await backend.create_queue(capacity=0)
    await backend.post(f"/queues/{queue_id}/close", json=SOLD_OUT)
    await status_says(backend, queue_id, status="closed")
    page = await stopped_page(visitor, backend, queue_id, "sold_out")

    await backend.change(queue_id, message="Returns at noon")
    await hears_within_a_poll(page, backend, queue_id, message="Returns at noon")
    await expect(page.locator("#message")).to_have_text("Returns at noon")
    await backend.post(f"/queues/{queue_id}/reopen")
    await hears_within_a_poll(page, backend, queue_id, status="open")
    await on_screen(page, "reopened")


async def test_a_ticket_with_no_socket_hears_news_too(visitor, backend):
    queue_id = await backend.create_queue(
        capacity=0, opens_at=in_seconds(3600), pre_queue_opens_at=in_seconds(-1)
    )
    page = await visitor()
    await page.add_init_script("window.WebSocket = undefined")
    await stop_time(page)
    await page.goto(address(backend, queue_id))
    await on_screen(page, "prequeue")
    await expect(page.locator("#countdown")).to_be_visible()

    await backend.change(queue_id, opens_at=None, pre_queue_opens_at=None)
    await hears_within_a_poll(page, backend, queue_id, status="open")
    await at_place(page, 1)


async def test_a_phone_that_is_unlocked_after_the_opening_joins_at_once(visitor, backend):
    queue_id = await backend.create_queue(capacity=0, opens_at=in_seconds(3600))
    page = await stopped_page(visitor, backend, queue_id, "scheduled")
    await set_visible(page, False)
    await backend.change(queue_id, opens_at=in_seconds(-1))
    await status_says(backend, queue_id, status="open")

    await set_visible(page, True)
    await at_place(page, 1)


async def test_a_page_that_wakes_with_a_dead_socket_asks_at_once(visitor, backend):
    queue_id = await backend.create_queue(capacity=0)
    page, is_dead, greeted = await visitor(), False, asyncio.Event()

    def relay(socket):
        def pass_on(message):
            if not is_dead:
                socket.send(message)
                greeted.set()

        socket.connect_to_server().on_message(pass_on)

    await page.route_web_socket("**/ws", relay)
    await stop_time(page)
    await page.goto(address(backend, queue_id))
    await asyncio.wait_for(greeted.wait(), 30)
    await at_place(page, 1)
    is_dead = True
    await backend.post(f"/queues/{queue_id}/pause")

    await set_visible(page, True)
    await page.clock.run_for(500)
    await on_screen(page, "paused")


async def test_the_page_joins_only_for_someone_who_looks_at_it(visitor, backend):
    queue_id = await backend.create_queue(capacity=0)
    page = await visitor()
    await page.add_init_script(visibility(False))
    await page.clock.install()
    await page.goto(address(backend, queue_id))
    await on_screen(page, "away")
    await page.clock.run_for(60_000)
    assert len(page.requested) == 1

    await set_visible(page, True)
    await at_place(page, 1)


@pytest.mark.parametrize("has_pre_queue", [False, True])
async def test_a_postponement_keeps_the_place_and_gives_the_time(visitor, backend, has_pre_queue):
    queue_id = await backend.create_queue(capacity=0)
    for _ in range(4):
        await backend.join(queue_id)
    page = await visitor()
    await page.goto(address(backend, queue_id))
    await at_place(page, 5)

    pre_queue = in_seconds(-1) if has_pre_queue else None
    await backend.change(queue_id, opens_at=in_seconds(2.5 * 3600), pre_queue_opens_at=pre_queue)
    await expect(page.locator("#title")).to_have_text("Postponed, your place is kept")
    await expect(page.locator("#hours")).to_have_text("02")
    await backend.change(queue_id, opens_at=in_seconds(5.5 * 3600))
    await expect(page.locator("#hours")).to_have_text("05")
    await page.reload()
    await on_screen(page, "postponed")

    await backend.change(queue_id, opens_at=None, pre_queue_opens_at=None)
    await at_place(page, 5)


async def test_the_first_countdown_also_says_when_the_sale_opens(visitor, backend):
    queue_id = await backend.create_queue(
        pre_queue_opens_at="2100-05-03T09:30:00Z", opens_at="2100-05-03T10:00:00Z"
    )
    page = await visitor(timezone_id="UTC")
    await page.goto(address(backend, queue_id))
    await expect(page.locator("#opens-at")).to_contain_text("9:30")
    await expect(page.locator("#sale-opens-at")).to_contain_text("3 May at 10:00")


async def test_leaving_while_offline_is_said_and_then_done(visitor, backend):
    queue_id, page = await waiting_page(visitor, backend)
    await page.context.set_offline(True)
    await press(page, "Leave the queue")
    async with page.expect_event("requestfailed", lambda request: request.method == "DELETE"):
        await press(page, "Yes, leave")
    await expect(page.locator("#title")).to_have_text("Leaving the queue")

    await page.context.set_offline(False)
    await on_screen(page, "left")
    assert (await backend.stats(queue_id))["waiting"] == 0


async def test_two_tabs_agree_after_one_has_joined_again(visitor, backend):
    _, page = await waiting_page(visitor, backend)
    other = await page.context.new_page()
    await other.goto(page.url)
    await at_place(other, 1)
    await press(page, "Leave the queue")
    await press(page, "Yes, leave")
    await on_screen(other, "left")

    await press(page, "Join the queue")
    for tab in [page, other]:
        await at_place(tab, 1)
    assert await ticket_id_on(other) == await ticket_id_on(page)


async def test_a_turn_s_length_is_told_before_and_its_loss_after(visitor, backend):
    queue_id, page = await waiting_page(visitor, backend, claim_ttl_seconds=120)
    await expect(page.locator("#held")).to_have_text(
        "When your turn comes, we hold it for 2 minutes."
    )
    await backend.change(queue_id, claim_ttl_seconds=1)
    await expect(page.locator("#held")).to_contain_text("for 1 second.")

    await backend.change(queue_id, capacity=1)
    await expect(page.locator("#title")).to_have_text("You missed your turn")


async def test_a_discarded_tab_still_learns_that_its_turn_was_missed(visitor, backend):
    queue_id, page = await waiting_page(visitor, backend, session_ttl_seconds=1)
    ticket = {"id": await ticket_id_on(page)}
    await page.goto("about:blank")
    await backend.change(queue_id, capacity=1)
    await backend.until_status(ticket, "session_expired")

    await page.go_back()
    await on_screen(page, "missed")


async def test_a_message_from_before_the_sell_out_goes(visitor, backend):
    queue_id, page = await waiting_page(visitor, backend, message="Seats are left")
    await expect(page.locator("#notice")).to_be_visible()
    await backend.post(f"/queues/{queue_id}/close", json=SOLD_OUT)
    await status_says(backend, queue_id, status="closed", message=None)
    latecomer = await visitor()
    await latecomer.goto(page.url)
    for each in [page, latecomer]:
        await on_screen(each, "sold_out")
        await expect(each.locator("#notice")).to_be_hidden()

    await backend.change(queue_id, message="Returns on Friday")
    for each in [page, latecomer]:
        await expect(each.locator("#message")).to_have_text("Returns on Friday")
