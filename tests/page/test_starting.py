"""The page gets a place, or says what to do, in whatever browser and on whatever network."""

import json
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from tests.page.samples import BADGE
from tests.page.steps import address, at_place, on_screen, press, stop_time, ticket_id_on
from tests.support.api import in_seconds
from tests.support.browser import node_module
from tests.support.programs import require
from waiting_room.page.inline import script

pytestmark = pytest.mark.asyncio(loop_scope="module")

# What an Android WebView has unless its app turns DOM storage on.
NO_STORAGE = """for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, { value: null });
}"""
NO_COOKIES = "Object.defineProperty(document, 'cookie', { get: () => '', set() {} })"
AS_IN_2020 = """
  for (const [owner, names] of [
    [window, "structuredClone BroadcastChannel HTMLDialogElement WeakRef reportError"],
    [HTMLDialogElement.prototype, "showModal close"],
    [Navigator.prototype, "locks clipboard"],
    [Element.prototype, "replaceChildren"],
    [Array.prototype, "at findLast toSorted"],
    [String.prototype, "at replaceAll"],
    [Object, "hasOwn"],
    [Promise, "any withResolvers"],
    [AbortSignal, "timeout any"],
    [AbortSignal.prototype, "throwIfAborted reason"],
    [Crypto.prototype, "randomUUID"],
    [Intl, "RelativeTimeFormat ListFormat DurationFormat Locale"],
  ]) for (const name of names.split(" ")) delete owner[name];
  const { NumberFormat } = Intl;
  Intl.NumberFormat = function (locale, options) {
    if (options?.style === "unit") throw new RangeError("unknown style");
    return new NumberFormat(locale, options);
  };
"""
LOWERED = """
const ts = require(process.argv[1]);
const source = require("fs").readFileSync(0, "utf8");
const to = (target) => ts.transpileModule(source, { compilerOptions: { target } }).outputText;
console.log(JSON.stringify([to("es2020"), to("esnext")]));
"""


@pytest.mark.parametrize("entry", ["page.js", "preview.js", "reload.js"])
async def test_a_script_has_no_syntax_from_after_2020(entry):
    """If it had, a compiler would have to rewrite some for that year."""
    command = [require("node"), "--eval", LOWERED, node_module("typescript")]
    printed = subprocess.check_output(command, input=script(entry), text=True)
    for_2020, as_written = json.loads(printed)
    assert for_2020 == as_written


async def test_a_browser_with_nothing_from_after_2020_makes_the_trip(visitor, backend, site):
    queue_id = await backend.create_queue(
        capacity=0, allowed_origins=[site.url], challenge_difficulty=10, opens_at=in_seconds(1)
    )
    page = await visitor()
    await page.add_init_script(AS_IN_2020)
    await page.goto(address(backend, queue_id))
    await at_place(page, 1)
    for button in ["Leave the queue", "Yes, leave", "Join the queue"]:
        await press(page, button)
    await at_place(page, 1)
    await backend.change(queue_id, capacity=1)
    await page.wait_for_url(f"{site.url}/?wr_code=*")


@pytest.mark.parametrize("difficulty", [None, 10])
async def test_a_place_takes_four_requests_at_most_and_then_none(visitor, backend, difficulty):
    await backend.put("/branding", json={"logo": BADGE})
    queue_id = await backend.create_queue(capacity=0, challenge_difficulty=difficulty)
    page = await visitor()
    await stop_time(page)
    await page.goto(address(backend, queue_id))
    await at_place(page, 1)
    expected = [f"/wait/{queue_id}", f"/wait/{queue_id}/logo", f"/queues/{queue_id}/tickets"]
    expected += [f"/queues/{queue_id}/challenge"] if difficulty else []
    assert sorted(urlsplit(url).path for url in page.requested) == sorted(expected)

    await expect(page.locator("[rel=icon]")).to_have_attribute(
        "href", re.compile("^data:image/png")
    )

    await backend.change(queue_id, message="The socket is up")
    await expect(page.locator("#notice")).to_be_visible()
    page.requested.clear()
    await page.clock.run_for(40_000)
    assert page.requested == []
    await backend.delete("/branding")


@pytest.mark.parametrize("fault", ["cut short", "altered", "unknown syntax"])
async def test_a_script_that_never_runs_leaves_advice(browser, backend, fault):
    async def damage(route):
        reply = await route.fetch()
        html, headers = await reply.text(), {"content-type": "text/html; charset=utf-8"}
        if fault == "altered":
            headers["content-security-policy"] = reply.headers["content-security-policy"]
        html = html[:-5000] if fault == "cut short" else html.replace("const modules", "@const")
        await route.fulfill(body=html, headers=headers)

    page = await browser.new_page()
    await page.route("**/wait/*", damage)
    await page.goto(address(backend, await backend.create_queue()))
    await expect(page.get_by_text("update your browser")).to_be_visible()
    await expect(page.locator("#text")).to_be_hidden()
    await page.close()


async def test_failed_requests_are_repeated_until_there_is_a_place(visitor, backend):
    queue_id = await backend.create_queue(capacity=0)
    page = await visitor()
    await page.route("**/queues/**", lambda route: route.abort())
    await page.goto(address(backend, queue_id))
    await on_screen(page, "reconnecting")
    await page.unroute("**/queues/**")
    await at_place(page, 1)


async def test_a_webview_with_no_storage_keeps_its_place(visitor, backend, site):
    queue_id = await backend.create_queue(capacity=0, allowed_origins=[site.url])
    url = address(backend, queue_id)
    page = await visitor()
    await page.add_init_script(NO_STORAGE)
    await page.goto(url)
    await at_place(page, 1)
    ticket_id = await ticket_id_on(page)
    await page.goto("about:blank")
    await page.goto(url)
    await at_place(page, 1)
    assert await ticket_id_on(page) == ticket_id
    cookies = await page.context.cookies()
    assert {(each["path"], each["expires"] > 0) for each in cookies} == {
        (f"/wait/{queue_id}", True)
    }

    site.bounce_to = url
    await backend.change(queue_id, capacity=1)
    await on_screen(page, "turned_away")
    assert sum(each.startswith(site.url) for each in page.requested) == 3


async def test_a_browser_that_keeps_nothing_takes_no_place_that_it_would_lose(visitor, backend):
    queue_id = await backend.create_queue()
    page = await visitor()
    await page.add_init_script(f"{NO_STORAGE}; {NO_COOKIES}")
    await page.goto(address(backend, queue_id))
    await on_screen(page, "storage")
    assert (await backend.stats(queue_id))["totals"]["joined"] == 0


async def test_a_browser_without_scripts_is_told_so(visitor, backend):
    page = await visitor(java_script_enabled=False)
    await page.goto(address(backend, await backend.create_queue()))
    await expect(page.locator("noscript p")).to_be_visible()


async def test_a_season_of_queues_does_not_pile_up(visitor, backend, site):
    page = await visitor()
    await page.goto(address(backend, await backend.create_queue(), preview="waiting"))
    await page.evaluate(f"localStorage.setItem('waiting-room:q{'0' * 16}:first', '{{}}')")
    await page.evaluate("localStorage.setItem('theirs', 'kept')")
    waiting_list = await backend.create_queue(capacity=0)
    await page.goto(address(backend, waiting_list))
    await at_place(page, 1)
    await page.clock.install()
    for _ in range(8):
        await page.clock.fast_forward(7 * 86_400_000)
        match = await backend.create_queue(allowed_origins=[site.url])
        await page.goto(address(backend, match), wait_until="commit")
        await page.wait_for_url(f"{site.url}/**")

    await page.goto(address(backend, match, preview="waiting"))
    keys = await page.evaluate("[localStorage, sessionStorage].flatMap(Object.keys)")
    ours = ["notes", "departures", waiting_list, match]
    assert set(keys) == {"theirs", *(f"waiting-room:{name}" for name in ours)}
    assert await page.evaluate("JSON.parse(localStorage['waiting-room:notes']).length") <= 5
