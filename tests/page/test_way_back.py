"""How a visitor comes to the page with a backend's ticket, and what can stop their way back."""

import re

import pytest
from playwright.async_api import expect

from tests.page.steps import address, at_place, handover, on_screen, press, ticket_id_on

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.mark.parametrize("policy", ["identified", "backend"])
async def test_a_backend_hands_over_its_user_s_ticket(visitor, backend, site, policy):
    queue_id = await backend.create_queue(
        capacity=0, join_policy=policy, allowed_origins=[site.url]
    )
    url = address(backend, queue_id, returnTo=f"{site.url}/seats")
    page = await visitor()
    await page.goto(url)
    await on_screen(page, "sign_in")

    ticket = await backend.join(queue_id, subject="fan-1")
    await page.goto(url + handover(ticket))
    await at_place(page, 1)
    await expect(page).to_have_url(url)
    await page.reload()
    await at_place(page, 1)
    assert await ticket_id_on(page) == ticket["id"]

    await backend.change(queue_id, capacity=1)
    await page.wait_for_url(f"{site.url}/seats?wr_code=*")


async def test_a_bad_link_is_explained_and_never_costs_a_place(visitor, backend):
    queue_id, other_id = [await backend.create_queue(capacity=0) for _ in range(2)]
    ended, ours = [await backend.join(queue_id) for _ in range(2)]
    await backend.delete(f"/tickets/{ended['id']}")
    bad_links = [
        handover(ours)[:-9],
        f"#ticket={ours['id']}",
        f"#ticket={ours['id']}/..&token=ž",
        handover(ours | {"ticketToken": ended["ticketToken"]}),
        handover(await backend.join(other_id)),
    ]
    url = address(backend, queue_id)
    page = await visitor()

    async def follow(link):
        await page.goto("about:blank")
        await page.goto(url + link)

    for link in bad_links:
        await follow(link)
        await on_screen(page, "bad_link")
    for link in [handover(ours), bad_links[0], handover(ended)]:
        await follow(link)
        await at_place(page, 1)
        assert await ticket_id_on(page) == ours["id"]


async def test_a_site_s_own_fragment_goes_back_with_the_visitor(visitor, backend, site):
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    page = await visitor()
    for fragment in ["#ticket-types", "#ticket", "#ticket=vip&token=abc"]:
        await page.goto(address(backend, queue_id, returnTo=f"{site.url}/seats") + fragment)
        await expect(page).to_have_url(re.compile(rf"/seats\?wr_code=[^#]+{fragment}$"))


@pytest.mark.parametrize("is_seen_waiting", [True, False])
async def test_a_second_admission_returns_the_visitor_too(visitor, backend, site, is_seen_waiting):
    """The replies of a Valkey that lost the first admission. The socket tells of the second."""
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    page = await visitor()

    async def wait_again(route):
        ticket = await (await route.fetch()).json()
        await route.fulfill(json=ticket | {"status": "waiting", "position": 1})

    async def refuse(route):
        if is_seen_waiting:
            await page.route("**/tickets/*", wait_again, times=1)
        await route.fulfill(status=409, json={"code": "not_admitted"})

    await page.route("**/codes", refuse, times=1)
    await page.goto(address(backend, queue_id, returnTo=f"{site.url}/seats"))
    await expect(page).to_have_url(re.compile(r"/seats\?wr_code="))


async def test_a_superseded_ticket_is_not_told_that_the_queue_reopened(visitor, backend):
    queue_id = await backend.create_queue(capacity=0)
    ticket = await backend.join(queue_id)
    ended = ticket | {"status": "cancelled", "reason": "superseded"}
    page = await visitor()
    await page.route("**/tickets/*", lambda route: route.fulfill(json=ended))
    await page.goto(address(backend, queue_id) + handover(ticket))
    await on_screen(page, "removed")


async def test_a_refused_cookie_is_explained_until_the_visitor_tries_again(visitor, backend, site):
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    page = await visitor()
    await page.goto(address(backend, queue_id, returnTo=f"{site.url}/seats", problem="cookies"))
    await on_screen(page, "cookies")

    await press(page, "Try again")
    await page.wait_for_url(f"{site.url}/seats?wr_code=*")


async def test_a_site_that_keeps_sending_the_visitor_back_is_no_loop(visitor, backend, site):
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    site.bounce_to = address(backend, queue_id, returnTo=f"{site.url}/seats")
    page = await visitor()
    await page.goto(site.bounce_to, wait_until="commit")
    await on_screen(page, "turned_away")
    assert sum(url.startswith(site.url) for url in page.requested) == 3

    site.bounce_to = None
    await press(page, "Try again")
    await page.wait_for_url(f"{site.url}/seats?wr_code=*")


async def test_opening_the_link_again_and_again_is_no_loop(visitor, backend, site):
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    page = await visitor()
    for _ in range(5):
        await page.goto(address(backend, queue_id), wait_until="commit")
        await page.wait_for_url(f"{site.url}/?wr_code=*")


async def test_a_site_that_sends_the_visitor_back_with_a_script_is_no_loop(visitor, backend, site):
    queue_id = await backend.create_queue(allowed_origins=[site.url])
    url = address(backend, queue_id)
    page = await visitor()
    bounce = f"<body onload=\"setTimeout(() => location.assign('{url}'))\">"
    await page.route(
        f"{site.url}/**", lambda route: route.fulfill(content_type="text/html", body=bounce)
    )
    await page.goto(url, wait_until="commit")
    await on_screen(page, "turned_away")
    assert sum(each.startswith(site.url) for each in page.requested) <= 10
