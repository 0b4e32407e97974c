"""The guide's Cloudflare Worker and Next.js proxy, each in front of an always-on queue."""

from urllib.parse import urlsplit

import pytest

from tests.integrations.room import PAGE, new_client, waiting_page_query
from tests.integrations.servers import wait_until
from tests.integrations.web_servers import next_site, workerd
from tests.support.guides import code_blocks


@pytest.fixture
def queue(room):
    return room.new_queue(alwaysOn=True)


@pytest.fixture
def environment(room, queue, site_key):
    return {"WAITING_ROOM_URL": room.url, "QUEUE_ID": queue, "WAITING_ROOM_SITE_KEY": site_key}


def patiently(call):
    """The examples keep the default timeout, which a busy machine can exceed."""
    return wait_until(lambda: (response := call()).status_code != 503 and [response])[0]


def test_the_worker_guards_the_origin_behind_it(
    tmp_path, room, queue, environment, unmodified_site
):
    (tmp_path / "worker.js").write_text(*code_blocks("middleware.md#cloudflare-workers", "js"))
    # Cloudflare sends a Worker's own fetch to the origin. Here the Host header leads there.
    headers = PAGE | {"host": urlsplit(unmodified_site).netloc, "cf-connecting-ip": "203.0.113.7"}
    with workerd(tmp_path, [tmp_path / "worker.js"], environment) as url, new_client(url) as site:
        first = patiently(lambda: site.post("/pay", content="seat=7", headers=headers))
        assert (first.headers["x-site"], "seat=7" in first.text) == ("shop", True)
        assert first.headers["cache-control"] == "private, no-store"
        patiently(lambda: site.get("/", headers=headers))
        token = site.cookies[f"wr_session_{queue}"]
        assert room.access({"queueId": queue, "sessionToken": token}).status_code == 200

        room.change(queue, capacity=0)
        site.cookies.clear()
        refused = patiently(lambda: site.get("/", headers=headers | {"user-agent": "Another"}))
        assert waiting_page_query(refused, room, queue) == {"returnTo": f"{unmodified_site}/"}


def test_next_js(tmp_path, room, queue, environment):
    with next_site(tmp_path, environment) as url, new_client(url) as site:
        forged = {"x-waiting-room-ticket": "forged"}
        assert patiently(lambda: site.get("/checkout", headers=forged)).json()["ticket"] is None
        ticket = room.read(patiently(lambda: site.get("/checkout")).json()["ticket"])
        assert site.cookies[f"wr_session_{queue}"] == ticket["sessionToken"]

        assert "s-maxage" in site.get("/prerendered").headers["cache-control"]
        site.cookies.clear()
        page = site.get("/prerendered")
        assert ("Prerendered" in page.text, "=hold." in page.headers["set-cookie"]) == (True, True)
        assert page.headers["cache-control"] == "private, no-store"
