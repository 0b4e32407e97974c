"""Chromium uses DokuWiki behind each recipe, before, during and after a spike."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
from playwright.async_api import expect

from tests.integrations.proxies import PROXIES, proxy
from tests.integrations.room import PAGE, new_client
from tests.integrations.servers import wait_until
from tests.integrations.wiki import PASSWORD, USER, wiki
from tests.support.browser import PHONE, assert_accessible, chromium, new_page

CAPACITY, CROWD, IDLE_SECONDS = 4, 12, 5
POSITION = "body[data-screen=waiting] #position"
UPLOADS_ALLOWED = {"location / {": "location / { client_max_body_size 20m;"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("wiki")


@pytest.fixture(scope="module")
def wiki_url(data):
    with wiki(data) as url:
        yield url


@pytest.fixture
def queue(room):
    return room.new_queue(
        capacity=CAPACITY, alwaysOn=True, accessCacheSeconds=0, sessionIdleSeconds=IDLE_SECONDS
    )


@pytest.fixture
def url(name, tmp_path, room, relay, queue, site_key, wiki_url):
    values = {"service_url": relay.url, "site_url": wiki_url, "site_key": site_key}
    with proxy(name, tmp_path, queue_id=queue, changes=UPLOADS_ALLOWED, **values) as url:
        # To a browser, this is another site than the waiting page's.
        url = url.replace("127.0.0.1", "shop.localhost")
        room.change(queue, allowedOrigins=[url])
        yield url


async def assert_arrives_unhindered(page, address):
    response = await page.goto(address, referer="https://search.example/")
    assert (response.status, response.request.redirected_from) == (200, None)
    assert await page.evaluate("document.referrer") == "https://search.example/"


async def write(page, address, text):
    await page.goto(f"{address}&do=edit")
    await page.fill("#wiki__text", text)


async def save(page, text):
    await page.click("#edbtn__save")
    await expect(page.locator(".page p")).to_have_text(text)


@contextmanager
def spike(url):
    """Gives the status of each fan's first request. Those who get in browse until it ends."""
    statuses, is_over = [], Event()

    def browse(number):
        headers = PAGE | {"host": url.removeprefix("http://"), "user-agent": f"Fan {number}"}
        with new_client(url.replace("shop.localhost", "127.0.0.1")) as client:
            statuses.append(status := client.get("/VERSION", headers=headers).status_code)
            while status == 200 and not is_over.wait(0.5):
                assert client.get("/VERSION", headers=headers).status_code == 200

    with ThreadPoolExecutor(CROWD) as threads:
        fans = threads.map(browse, range(CROWD))
        try:
            wait_until(lambda: len(statuses) == CROWD)
            yield sorted(statuses)
        finally:
            is_over.set()
        list(fans)


def stats(room, queue, *names):
    figures = room.call("GET", f"/queues/{queue}/stats")
    return [figures[each] for each in names]


async def until_every_session_has_ended(room, queue):
    await asyncio.to_thread(wait_until, lambda: stats(room, queue, "active") == [0])


@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", PROXIES)
async def test_the_room_is_unseen_until_a_spike_and_after_it(name, url, room, queue, data):
    article = f"{url}/doku.php?id={name}"
    async with chromium() as browser:
        shopper, visited = await new_page(browser), []
        shopper.on("request", lambda request: visited.append(request.url))
        await assert_arrives_unhindered(shopper, f"{url}/doku.php")
        await shopper.click("a[href*='do=login']")
        await shopper.fill("[name=u]", USER)
        await shopper.fill("[name=p]", PASSWORD)
        await shopper.press("[name=p]", "Enter")
        await expect(shopper.locator("li.user")).to_contain_text("Ana Horvat")

        poster = {"name": f"{name}.pdf", "mimeType": "application/pdf", "buffer": b"7" * 3_000_000}
        await shopper.goto(f"{url}/lib/exe/mediamanager.php")
        await shopper.set_input_files(".qq-upload-button input", poster)
        await shopper.click("#mediamanager__upload_button")
        await expect(shopper.locator(".qq-upload-success")).to_be_visible()
        assert (data / "media" / poster["name"]).read_bytes() == poster["buffer"]

        await write(shopper, article, "Written over a long lunch")
        await until_every_session_has_ended(room, queue)
        # A session keeps its deadline, so the shopper's next one outlasts the crowd's.
        room.change(queue, sessionIdleSeconds=300)
        await save(shopper, "Written over a long lunch")

        await write(shopper, article, "Finished in the rush")
        assert stats(room, queue, "active", "held") == [1, 0]
        room.change(queue, sessionIdleSeconds=IDLE_SECONDS)
        latecomer = await new_page(browser)
        with spike(url) as statuses:
            assert statuses == [200] * (CAPACITY - 1) + [302] * (CROWD - CAPACITY + 1)
            await latecomer.goto(article)
            await expect(latecomer.locator(POSITION)).to_have_text("1")
            await save(shopper, "Finished in the rush")
        assert [each for each in visited if "wr_" in each or "/wait/" in each] == []

        # The crowd goes idle, and that alone ends the line.
        await expect(latecomer.locator(".page p")).to_have_text("Finished in the rush")
        assert (latecomer.url, stats(room, queue, "waiting")) == (article, [0])
        await asyncio.to_thread(wait_until, lambda: stats(room, queue, "active")[0] < CAPACITY)
        await assert_arrives_unhindered(await new_page(browser), article)


@pytest.mark.parametrize("name", ["nginx", "caddy"])
async def test_a_phone_gets_pages_that_lead_on(url, room, relay, queue, tmp_path):
    async def assert_says(heading):
        await expect(page.locator("h1")).to_have_text(heading)
        assert await page.evaluate("[innerWidth, document.body.scrollWidth <= 375]") == [375, True]
        await page.screenshot(path=tmp_path / f"{heading}.png")

    async with chromium() as browser:
        page = await new_page(browser, viewport=PHONE, is_mobile=True, locale="de-AT")
        with relay.down():
            await page.goto(f"{url}/doku.php?do=login")
            await assert_says("Wir sind gleich wieder da")
        await page.fill("[name=u]", USER)
        await page.fill("[name=p]", PASSWORD)
        await page.wait_for_load_state("networkidle")

        room.change(queue, capacity=0)
        await until_every_session_has_ended(room, queue)
        await page.press("[name=p]", "Enter")
        await assert_says("Ihre Zeit ist abgelaufen")
        await assert_accessible(page)
        await page.click("main a")
        await expect(page.locator(POSITION)).to_have_text("1")
