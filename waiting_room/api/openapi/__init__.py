"""The API's description of itself: `/openapi.json`, and the same as a page."""

from functools import cache

import orjson
from starlette.applications import Starlette

from waiting_room.api.openapi.document import build_document
from waiting_room.api.openapi.reference import render_reference
from waiting_room.web.asgi import declared_routes
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.openapi import Returns
from waiting_room.web.replies import Reply
from waiting_room.web.routes import Routes

routes = Routes("Service")

BRIEFLY_SHARED = ("cache-control", "public, max-age=60")
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@cache
def _document(app: Starlette) -> bytes:
    public_url = app.state.services.settings.public_url
    return orjson.dumps(build_document(declared_routes(app), public_url))


@cache
def _reference(app: Starlette) -> bytes:
    return render_reference(orjson.loads(_document(app))).encode()


@routes.add(
    "GET", "/openapi.json", by=ANYONE, replies={200: Returns(media_type="application/json")}
)
async def read_openapi(call: Call) -> Reply:
    """This API, in OpenAPI 3.1."""
    # Anyone's viewer or generator may read it from a browser.
    headers = (("content-type", "application/json"), ("access-control-allow-origin", "*"))
    assert call.request
    return Reply(200, _document(call.request.app), (*headers, BRIEFLY_SHARED))


@routes.add("GET", "/docs", by=ANYONE, replies={200: Returns(media_type="text/html")})
async def read_reference(call: Call) -> Reply:
    """This API, as a page to read."""
    headers = (
        ("content-type", "text/html; charset=utf-8"),
        ("content-security-policy", PAGE_POLICY),
    )
    assert call.request
    return Reply(200, _reference(call.request.app), (*headers, BRIEFLY_SHARED))
