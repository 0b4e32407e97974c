"""The OpenAPI document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from waiting_room.api.openapi import messages
from waiting_room.api.openapi.operations import USUAL_PROBLEMS, operation, response
from waiting_room.api.openapi.schemas import Schemas, Use
from waiting_room.web.openapi import Json, problem
from waiting_room.web.replies import ProblemBody
from waiting_room.web.routes import ANY_METHOD, Route

INTRODUCTION = """\
A self-hosted, multi-tenant virtual waiting room. Send a credential as `Authorization: Bearer …`.

JSON is camelCase, and input also takes snake_case. An unknown field in a request is a 422. \
Times are RFC 3339: in UTC in replies, and with any offset in requests.

Ids and tokens are opaque. A later release may add fields to any reply, and values to `code`, \
`reason` and a message's `type`.

A refusal is an RFC 9457 problem with a stable `code`. Not knowing is always a 503, never a 401, \
404 or 410."""

TAG_ORDER = (
    "Queues",
    "Tickets",
    "Access",
    "History",
    "Notifications",
    "Tenant",
    "Pages",
    "Service",
)
"""Any other tag comes after these."""

CREDENTIALS = {
    "apiKey": "`wr_sk_…`, for your backend. A route names the least role that may call it: "
    "`support`, then `operator`, then `admin`.",
    "publishableKey": "`wr_pk_…`, for apps and pages. It may only join.",
    "ticketToken": "One visitor's, from joining. It is good for that ticket only.",
    "sessionToken": "One admitted visitor's, which your site checks at `/access`.",
}


def _uses(routes: Sequence[Route]) -> Iterator[Use]:
    yield ProblemBody, "serialization"
    yield from messages.USES
    for route in routes:
        if route.body:
            yield route.body, "validation"
        yield from ((each.model, "serialization") for each in route.replies.values() if each.model)


def build_document(routes: Sequence[Route], public_url: str | None = None) -> Json:
    routes = [route for route in routes if route.tag]
    schemas = Schemas(_uses(routes), (route.query for route in routes if route.query))
    paths: defaultdict[str, Json] = defaultdict(dict)
    paths[messages.SOCKET_PATH]["get"] = messages.socket(schemas)
    for route in routes:
        method = "get" if route.method == ANY_METHOD else route.method.lower()
        paths[route.plain_path][method] = operation(route, schemas)
    tags = [each["tags"][0] for item in paths.values() for each in item.values()]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "waiting-room",
            "version": version("waiting-room-server"),
            "description": INTRODUCTION,
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "servers": [{"url": (public_url or "").rstrip("/") or "/"}],
        "tags": [{"name": name} for name in dict.fromkeys([*TAG_ORDER, *tags])],
        "paths": dict(sorted(paths.items())),
        "webhooks": {"event": {"post": messages.webhook(schemas)}},
        "x-push": messages.push(schemas),
        "components": {
            "securitySchemes": {
                name: {"type": "http", "scheme": "bearer", "description": description}
                for name, description in CREDENTIALS.items()
            },
            "responses": {
                f"Problem{status}": response(status, problem(meaning), schemas)
                for status, meaning in USUAL_PROBLEMS.items()
            },
            "schemas": schemas.components,
        },
    }
