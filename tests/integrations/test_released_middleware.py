"""The Python middleware of 0.1.0, unchanged, against today's service."""

import sys
from urllib.parse import quote

import pytest

from tests.integrations.room import PAGE, holding, new_client
from tests.integrations.servers import ROOT, running
from tests.support.stores import free_port

SITE = """
import os, sys
from werkzeug import Response, run_simple
from waiting_room_middleware import wsgi

assert wsgi.__file__.startswith(os.environ["PYTHONPATH"]), wsgi.__file__

def shop(environ, start_response):
    return Response(environ["waiting_room"]["ticketId"])(environ, start_response)

url, queue, port = sys.argv[1:]
options = {"subject": lambda _: "ana", "fail_open": True, "cache_size": 0, "timeout_seconds": 30}
run_simple("127.0.0.1", int(port), wsgi.RequireSession(shop, url=url, queue=queue, **options))
"""


@pytest.mark.parametrize("always_on", [False, True])
def test_a_visitor_goes_through_the_line_and_back(tmp_path, room, always_on):
    port = free_port()
    queue = room.new_queue(alwaysOn=always_on, allowedOrigins=[f"http://127.0.0.1:{port}"])
    command = [sys.executable, "-c", SITE, room.url, queue, port]
    released = {"PYTHONPATH": str(ROOT / "tests/released/middleware")}
    with running(command, port, tmp_path, released) as url, new_client(url) as browser:
        asked_for = f"{url}/pay?a=1"
        line = f"{room.url}/wait/{queue}?returnTo={quote(asked_for, safe='')}"
        assert browser.get(asked_for, headers=PAGE).headers["location"] == line

        ticket = room.join(queue, subject="ana")
        back = browser.get(room.way_back(ticket, asked_for), headers=PAGE, follow_redirects=True)
        assert (back.url, back.text) == (asked_for, ticket["id"])

        stranger = holding(room.join(queue, subject="ivo"))
        assert browser.post("/pay", headers=stranger).json()["code"] == "wrong_subject"
        room.complete(ticket)
        assert browser.post("/pay").json()["code"] == "session_ended"
