"""From a starting point to the lines that protect a site."""

import pytest
from playwright.async_api import expect
from starlette.applications import Starlette

from tests.support.api import body_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.mark.parametrize(
    ("title", "mode", "always_on", "deadlines"),
    [
        ("Protect a site all year", "capacity", True, [1200, 120, 300]),
        ("An on-sale", "capacity", False, [900, 180, 600]),
        ("A help desk", "operator", False, [1800, None, None]),
    ],
)
async def test_a_starting_point_keeps_what_was_typed(
    admin, backend, title, mode, always_on, deadlines
):
    await admin.visit("new?start=site")
    await admin.fill({"Name": "Shop", "Capacity": "200"})
    for each in ("A help desk", title):
        await admin.page.get_by_role("link", name=each).click()
    await expect(admin.page.locator("a.tile[aria-current=true] b")).to_have_text(title)
    await admin.press("Create queue")
    await admin.sees_status("Open")
    (queue,) = await backend.all_of("/queues")
    assert [queue[name] for name in ("name", "mode", "alwaysOn")] == ["Shop", mode, always_on]
    names = ("sessionTtlSeconds", "claimTtlSeconds", "sessionIdleSeconds")
    assert [queue[name] for name in names] == deadlines


async def test_the_lines_have_this_queues_values(admin, backend):
    queue_id = await backend.create_queue(alwaysOn=True)
    await backend.get(f"/gate/{queue_id}")
    await admin.visit(f"queue/{queue_id}")
    await admin.sees("A guard asked with no valid site key")
    await admin.follow("See how to set it up.")
    await admin.sees("Add your site to the allowed origins")
    await admin.press("New site key")
    await admin.confirm("not shown again")
    await admin.check_accessibility()
    (made,) = (key for key in await backend.all_of("/keys") if key["kind"] == "site")

    lines, address = admin.page.locator(".recipe code"), backend.url.removeprefix("http://")
    for guard, mark in [
        ("nginx", "upstream"),
        ("Caddy", "reverse_proxy"),
        ("Traefik", "forwardAuth"),
        ("Node", "express"),
        ("Symfony", "Listener"),
        ("Python", "add_middleware"),
    ]:
        await admin.page.get_by_label("Guard", exact=True).select_option(label=guard)
        for text in (mark, queue_id, address, made["lastCharacters"]):
            await expect(lines).to_contain_text(text)

    exec(await lines.text_content(), {"app": (app := Starlette())})
    app.build_middleware_stack()
    key = {"x-waiting-room-key": app.user_middleware[0].kwargs["site_key"]}
    assert (await backend.get(f"/gate/{queue_id}", headers=key)).status_code == 200
    assert body_of(await backend.get(f"/queues/{queue_id}/stats"))["held"] == 1
    await admin.follow("Live")
    await expect(admin.tile("Held")).to_have_text("1")
