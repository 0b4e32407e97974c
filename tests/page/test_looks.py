"""Every screen: its accessibility, its languages, its weight, and what a tenant writes on it."""

import pytest
from playwright.async_api import expect

from tests.page.samples import BADGE, svg_url
from tests.page.steps import address, at_place, on_screen, preview
from tests.support.api import body_of, in_seconds
from tests.support.browser import PHONE, assert_accessible
from waiting_room.i18n import LANGUAGES
from waiting_room.page.inline import script
from waiting_room.page.screens import SCREENS

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "</script></style></title><img src=x onerror=alert(1)>\"'&amp;{{7*7}}<!--"
NARROWEST = {"width": 320, "height": 568}
OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


async def brand(backend, **branding):
    body_of(await backend.put("/branding", json=branding))


async def test_axe_finds_no_fault_on_any_screen(visitor, backend):
    texts = {"default": {"footer": "Box office: 555 0100"}}
    await brand(backend, name="Harbour FC", logo=BADGE, colors={"primary": "#fd0"}, texts=texts)
    queue_id = await backend.create_queue(allowed_origins=["https://shop.example"])
    page = await visitor(viewport=PHONE)
    await page.goto(address(backend, queue_id, preview="paused"))
    await on_screen(page, "paused")
    for screen in SCREENS:
        await preview(page, screen)
        await assert_accessible(page)
    assert (await backend.stats(queue_id))["totals"]["joined"] == 0

    for refused in [address(backend, "q0"), address(backend, queue_id, returnTo="/")]:
        await page.goto(refused)
        await assert_accessible(page)


async def test_every_screen_fits_the_narrowest_phone_in_every_language(visitor, backend):
    await brand(backend)
    queue_id = await backend.create_queue(name="Donaudampfschifffahrtsgesellschaftspokalfinale")
    page = await visitor(viewport=NARROWEST)
    titles = set()
    for language in LANGUAGES:
        await page.goto(address(backend, queue_id, preview="waiting", lang=language))
        titles.add(await page.locator("#title").text_content())
        for screen in SCREENS:
            await preview(page, screen)
            assert not await page.evaluate(OVERFLOWS), (language, screen)
    assert len(titles) == len(LANGUAGES)


async def test_words_and_figures_follow_the_browser(visitor, backend):
    await brand(backend)
    page = await visitor(locale="de-AT")
    await page.goto(address(backend, await backend.create_queue(), preview="waiting"))
    await expect(page.locator("#title")).to_contain_text("Warteschlange")
    await expect(page.locator("#estimate")).to_have_text("15 bis 25 Minuten")


async def test_the_place_stays_on_the_first_screen_under_the_longest_texts(visitor, backend):
    words = "Wembley Women’s Cup Final and more "
    name, paragraph = (words * 6)[:200], (f"{words}\n" * 30)[:1000]
    wording = {"title": name, "text": paragraph}
    screens = {"waiting": "#position", "paused": "#position", "prequeue": ".digits"}
    screens |= {"scheduled": ".digits", "admitted": "#enter"}
    await brand(backend, name=name, logo=BADGE, texts={"default": dict.fromkeys(screens, wording)})
    queue_id = await backend.create_queue(name=name)
    for viewport in [NARROWEST, PHONE]:
        page = await visitor(viewport=viewport)
        for screen, figure in screens.items():
            await page.goto(address(backend, queue_id, preview=screen))
            await on_screen(page, screen)
            box = await page.locator(figure).bounding_box()
            assert box["y"] + box["height"] <= viewport["height"], (screen, viewport)
            await expect(page.locator("#text")).to_have_text(paragraph)


async def test_a_wait_is_a_range_in_round_words(visitor, backend):
    await brand(backend)
    queue_id = await backend.create_queue()
    waits = {
        "en": {
            (10, 50): "Less than a minute",
            (20, 60): "Up to 1 minute",
            (40, 200): "Up to 4 minutes",
            (130, 380): "2 to 7 minutes",
            (300, 300): "About 5 minutes",
            (1000, 1900): "15 to 35 minutes",
            (1900, 3500): "30 minutes to 1 hour",
            (4300, 5300): "70 to 90 minutes",
            (3700, 9000): "1 to 3 hours",
            (100_000, 200_000): "27 hours to 3 days",
            None: "Not known yet",
        },
        "hr": {
            (20, 60): "Najviše 1 minuta",
            (70, 200): "1 – 4 minute",
            (70, 300): "1 – 5 minuta",
            (70_000, 75_000): "19 – 21 sat",
        },
    }
    page = await visitor()
    for language, expected in waits.items():
        await page.goto(address(backend, queue_id, preview="waiting", lang=language))
        worded = await page.evaluate(
            f"""(ranges) => ranges.map((waitRangeSeconds) => {script("words.js")}
              .expectedWait({{ waitRangeSeconds, estimatedWaitSeconds: null }}))""",
            [each and list(each) for each in expected],
        )
        assert worded == list(expected.values())


async def test_the_countdown_s_units_agree_with_their_numbers(visitor, backend):
    await brand(backend)
    queue_id = await backend.create_queue(opens_at=in_seconds(86_400 + 3600 + 22.9 * 60))
    for language, tiles in [
        ("en", ["01 day", "01 hour", "22 minutes"]),
        ("hr", ["01 dan", "01 sat", "22 minute"]),
    ]:
        page = await visitor()
        await page.goto(address(backend, queue_id, lang=language))
        for number, text in enumerate(tiles):
            await expect(page.locator(".digits p").nth(number)).to_have_text(text)


async def test_a_first_visit_with_a_challenge_loads_under_50_kb(visitor, backend):
    await brand(backend)
    queue_id = await backend.create_queue(capacity=0, challenge_difficulty=10)
    page = await visitor()
    await page.goto(address(backend, queue_id))
    await at_place(page, 1)

    sizes = await page.evaluate("performance.getEntries().map((each) => each.transferSize ?? 0)")
    assert 10_000 < sum(sizes) < 50_000


async def test_names_messages_and_branding_stay_text(visitor, backend):
    wording = {"title": MARKUP, "text": MARKUP}
    await brand(
        backend,
        name=MARKUP,
        logo=svg_url("<script>document.documentElement.id = 'ran'</script>"),
        texts={"default": {"waiting": wording, "footer": MARKUP}},
    )
    queue_id = await backend.create_queue(name=MARKUP, message=MARKUP, mode="operator")
    page = await visitor()
    await page.goto(address(backend, queue_id, preview="waiting"))
    await page.goto(address(backend, queue_id))
    await at_place(page, 1)

    for part in ["h1", ".organiser", "#title", "#text", "#message", "footer"]:
        await expect(page.locator(part)).to_have_text(MARKUP)
    await expect(page).to_have_title(f"1 · {MARKUP}")
    await backend.post(f"/queues/{queue_id}/call-next", json={"label": MARKUP})
    await expect(page.locator("#label")).to_have_text(MARKUP)
    await expect(page.locator("img[src]")).to_have_count(1)

    logo = await page.context.browser.new_page()
    await logo.goto(f"{address(backend, queue_id)}/logo")
    await expect(logo.locator("svg")).not_to_have_id("ran")
    await logo.close()


async def test_the_policy_stops_a_script_that_got_in(browser, backend):
    page = await browser.new_page()
    await page.goto(address(backend, await backend.create_queue(), preview="waiting"))
    with pytest.raises(Exception, match="Trusted"):
        await page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    elsewhere = backend.url.replace("127.0.0.1", "localhost")
    with pytest.raises(Exception, match="Failed to fetch"):
        await page.evaluate("(url) => fetch(url, {mode: 'no-cors'})", f"{elsewhere}/healthz")
    await page.close()
