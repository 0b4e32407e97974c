"""One whole trip in each of the browser engines that the other tests do not use."""

import pytest

from tests.page.engines import firefox, webkit
from tests.page.steps import address
from tests.support.api import body_of, eventually, in_seconds

pytestmark = pytest.mark.asyncio(loop_scope="module")

SHOWN = "[document.body.dataset.screen, document.getElementById('position').textContent].join()"


@pytest.mark.parametrize("engine", [firefox, webkit])
async def test_from_the_countdown_to_the_site(backend, site, tmp_path, engine):
    queue_id = await backend.create_queue(
        capacity=0, allowed_origins=[site.url], opens_at=in_seconds(3600), challenge_difficulty=100
    )
    url = address(backend, queue_id, returnTo=f"{site.url}/seats")
    async with engine(tmp_path) as (goto, evaluate):

        async def until(expression, value):
            async def holds():
                return await evaluate(expression) == value

            await eventually(holds)

        await goto(url)
        await until(SHOWN, "scheduled,")
        await backend.change(queue_id, opens_at=None)
        await until(SHOWN, "waiting,1")
        await goto("about:blank")
        await goto(url)
        await until(SHOWN, "waiting,1")
        await evaluate("document.getElementById('transfer').click()")
        await until("document.getElementById('transfer-code').naturalWidth > 0", True)

        await backend.change(queue_id, capacity=1)
        await until("location.origin + location.pathname", f"{site.url}/seats")
        code = await evaluate("new URLSearchParams(location.search).get('wr_code')")
    body_of(await backend.post("/access/exchange", json={"code": code, "queueId": queue_id}))
    assert (await backend.stats(queue_id))["totals"]["joined"] == 1
