"""One browser serves a whole module, so its tests are marked `asyncio(loop_scope="module")`."""

import asyncio
from urllib.parse import urlsplit

import pytest_asyncio

from tests.support.api import Api
from tests.support.browser import chromium, new_page


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as running:
        yield running


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def backend(deployment, service):
    async with Api(service.url, deployment.create_tenant()) as client:
        yield client


@pytest_asyncio.fixture(loop_scope="module")
async def visitor(browser):
    """Makes pages, each in a browser profile of its own, whose requests are in `.requested`.

    An uncaught error, a breach of the page's policy or a call to another host fails the test.
    """
    pages, faults = [], []

    def note_message(message):
        if message.type == "error" and not any(
            expected in message.text for expected in ("Failed to load", "WebSocket connection")
        ):
            faults.append(message.text)

    async def make(**options):
        page = await new_page(browser, **options)
        page.requested = []
        page.context.on("request", lambda request: page.requested.append(request.url))
        page.context.on("weberror", lambda fault: faults.append(fault.error.message))
        page.context.on("console", note_message)
        pages.append(page)
        return page

    yield make
    for page in pages:
        await page.context.close()
        assert {urlsplit(url).hostname for url in page.requested} <= {"127.0.0.1"}
    assert not faults


class Site:
    """Answers every request with an empty page, or with a redirect to `bounce_to`."""

    bounce_to = None

    async def answer(self, reader, writer):
        try:
            if await reader.read(65_536):
                status = f"302 Found\r\nlocation: {self.bounce_to}" if self.bounce_to else "200 OK"
                head = f"HTTP/1.0 {status}\r\ncontent-type: text/html\r\n\r\n"
                writer.write(head.encode() + b"<link rel=icon href=data:,>")
        finally:
            writer.close()


@pytest_asyncio.fixture(loop_scope="module")
async def site():
    site = Site()
    server = await asyncio.start_server(site.answer, "127.0.0.1", 0)
    site.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield site
    server.close()
