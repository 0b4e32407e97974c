"""The client on a tenant's own page, where the browser holds it to the queue's allowed origins."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.page.client.conftest import PACKAGE
from tests.support.browser import new_page

pytestmark = pytest.mark.asyncio(loop_scope="module")

JOIN = """async (options) => {
  const { WaitingRoom } = await import("/index.js");
  window.room = new WaitingRoom(options);
  return room.join().then((ticket) => ticket.position, (error) => error.code);
}"""


@pytest.fixture
def own_site():
    handler = partial(SimpleHTTPRequestHandler, directory=PACKAGE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_page_on_an_allowed_origin_joins_follows_and_leaves(browser, backend, own_site):
    queue_id = await backend.create_queue(capacity=0, challenge_difficulty=10)
    key = backend.tenant.publishable_key
    options = {"baseUrl": backend.url, "queueId": queue_id, "publishableKey": key}
    page = await new_page(browser)
    await page.goto(own_site)
    assert await page.evaluate(JOIN, options | {"retryForSeconds": 0}) == "unreachable"

    await backend.change(queue_id, allowed_origins=[own_site])
    assert await page.evaluate(JOIN, options) == 1
    await page.wait_for_function("room.connection === 'live'")
    assert await page.evaluate("room.leave().then(() => room.ticket.reason)") == "left"
