"""A route of the table, as an OpenAPI operation."""

import inspect
import re

from waiting_room.api.openapi.responses import header, response
from waiting_room.api.openapi.schemas import Schemas, json_content
from waiting_room.web.credentials import Callers
from waiting_room.web.idempotency import MAX_KEY_LENGTH, MIN_PUBLIC_KEY_LENGTH
from waiting_room.web.openapi import Json, parameter, problem
from waiting_room.web.routes import ANY_METHOD, Route

_IDEMPOTENCY_KEY = parameter(
    "header",
    "Idempotency-Key",
    "The same key gets the same result for at least 10 minutes. With a publishable key it needs "
    f"{MIN_PUBLIC_KEY_LENGTH} characters or more.",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
)
_REPLAYED = header("`true` if an earlier request with this key did the work.", required=False)


def operation(route: Route, schemas: Schemas) -> Json:
    summary, *paragraphs = (inspect.getdoc(route.handler) or "").split("\n\n")
    summary, *sentences = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(summary.split()), maxsplit=1)
    if route.method == ANY_METHOD:
        paragraphs.append("It takes any method.")
    if route.cors:
        paragraphs.append("Browsers on the queue's `allowedOrigins` may call it.")

    replies = {**dict.fromkeys(_problem_statuses(route), problem()), **route.replies}
    responses = {str(key): response(key, replies[key], schemas) for key in sorted(replies)}
    if route.idempotent and 201 not in replies:
        responses["200"].setdefault("headers", {})["Idempotent-Replayed"] = _REPLAYED
    described: Json = {
        "operationId": route.operation_id,
        "tags": [route.tag],
        "summary": summary,
        "description": "\n\n".join(sentences + paragraphs),
        "security": _security(route.callers),
        "parameters": _parameters(route, schemas),
        "responses": responses,
    }
    if route.body:
        described["requestBody"] = {
            "required": any(each.is_required() for each in route.body.model_fields.values()),
            **json_content(schemas.input(route.body)),
        }
    if route.is_internal:
        described["x-internal"] = True
    return described


def _parameters(route: Route, schemas: Schemas) -> list[Json]:
    every = [
        *(parameter("path", name, "") for name in re.findall(r"{(\w+)}", route.plain_path)),
        *(schemas.query_parameters(route.query) if route.query else ()),
        *route.parameters,
        *([_IDEMPOTENCY_KEY] if route.idempotent else ()),
    ]
    # One that the route declares replaces the generated one.
    return list({(each["in"], each["name"]): each for each in every}.values())


def _problem_statuses(route: Route) -> list[int]:
    if route.method == ANY_METHOD or route.is_page:
        return []
    callers = route.callers
    applies = {
        400: route.body,
        401: callers != Callers(),
        403: callers.api_key or callers.publishable_key or callers.ticket_token,
        404: "{" in route.path,
        413: route.body,
        422: route.body or route.query,
        503: True,
    }
    return [status for status in applies if applies[status]]


def _security(callers: Callers) -> list[Json]:
    takes = {
        "apiKey": callers.api_key,
        "publishableKey": callers.publishable_key,
        "ticketToken": callers.ticket_token,
        "sessionToken": callers.session_token,
    }
    return [{name: [callers.api_key] if name == "apiKey" else []} for name in takes if takes[name]]
