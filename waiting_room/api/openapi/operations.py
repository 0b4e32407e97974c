"""A route of the table, as an OpenAPI operation."""

import inspect
import re
from http import HTTPStatus

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from waiting_room.api.openapi.particulars import BY_HANDLER, PATH_PARAMETERS, Particulars
from waiting_room.api.openapi.problems import usual_problem
from waiting_room.api.openapi.schemas import Json, Schemas, content, parameter
from waiting_room.web.credentials import Callers
from waiting_room.web.routes import ANY_METHOD, Route

TAGS = {
    "Queues": ("queues", "overview"),
    "Tickets": ("join", "challenge", "tickets"),
    "Access": ("access", "codes", "gate"),
    "History": ("history", "lookup", "reports", "subjects"),
    "Notifications": ("webhooks", "push", "deliveries"),
    "Tenant": ("keys", "identity", "branding"),
    "Pages": (),
    "Service": ("health", "openapi"),
}
"""With the modules of each. Any other module's routes get its own name as their tag."""


def path_parameters(path: str) -> list[Json]:
    return [
        parameter("path", name, PATH_PARAMETERS.get(name, ""), {"type": "string", "minLength": 1})
        for name in re.findall(r"{(\w+)}", path)
    ]


def operation(route: Route, schemas: Schemas) -> Json:
    name, module = route.handler.__name__, route.handler.__module__.rpartition(".")[2]
    particulars = BY_HANDLER.get(name, Particulars())
    summary, *paragraphs = (inspect.getdoc(route.handler) or "").split("\n\n")
    summary, *sentences = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(summary.split()), maxsplit=1)
    if route.method == ANY_METHOD:
        paragraphs.append("It takes any method.")
    if route.cors:
        paragraphs.append("Browsers on the queue's `allowedOrigins` may call it.")

    replies = {status: _success(status, model, schemas) for status, model in route.replies.items()}
    problems = {status: usual_problem(status) for status in _problem_statuses(route)}
    own = {status: replies.get(status, {}) | reply for status, reply in particulars.replies.items()}
    described = {
        "operationId": to_camel(name) + ("Subpath" if "{path}" in route.plain_path else ""),
        "tags": [next((tag for tag in TAGS if module in TAGS[tag]), module.capitalize())],
        "summary": summary,
        "description": "\n\n".join(sentences + paragraphs),
        "security": _security(route.callers),
        "parameters": [
            *path_parameters(route.plain_path),
            *(schemas.query_parameters(route.query) if route.query else ()),
            *particulars.parameters,
        ],
        "responses": {str(key): each for key, each in sorted((replies | problems | own).items())},
    }
    if route.body:
        described["requestBody"] = {
            "required": any(each.is_required() for each in route.body.model_fields.values()),
            **content("application/json", schemas.input(route.body)),
        }
    return described


def _success(status: int, model: type[BaseModel] | None, schemas: Schemas) -> Json:
    body = content("application/json", schemas.output(model)) if model else {}
    return {"description": f"{HTTPStatus(status).phrase}.", **body}


def _problem_statuses(route: Route) -> list[int]:
    if route.method == ANY_METHOD:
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
