"""A route's replies, and what each refusal means on any route."""

from http import HTTPStatus

from waiting_room.api.openapi.schemas import Schemas
from waiting_room.web.openapi import Json, Returns
from waiting_room.web.parsing import MAX_BODY_BYTES
from waiting_room.web.replies import ProblemBody

USUAL_PROBLEMS = {
    400: "`invalid_json`: the body is not JSON in UTF-8.",
    401: "`invalid_credentials`: the credential is missing, forged or revoked.",
    403: "`forbidden`: the credential is valid, but may not do this.",
    404: "`not_found`: it does not exist, or it is another tenant's.",
    413: f"`too_large`: the body is over {MAX_BODY_BYTES // 1024} KiB.",
    422: "`invalid_request`: `errors` names each field at fault.",
    503: "`unavailable`: the service cannot say now. Keep your tokens and try again.",
}


def response(status: int, reply: Returns, schemas: Schemas) -> Json:
    is_problem = reply.model is ProblemBody
    if is_problem and not reply.description:
        return {"$ref": f"#/components/responses/Problem{status}"}
    content: Json = {}
    if reply.model:
        media_type = "application/problem+json" if is_problem else "application/json"
        content[media_type] = {"schema": schemas.output(reply.model)}
    if reply.media_type:
        is_json = reply.media_type == "application/json"
        content[reply.media_type] = {"schema": {"type": "object"}} if is_json else {}
    retry = {"Retry-After": "Seconds to wait."} if is_problem and status in (429, 503) else {}
    described = {
        "description": reply.description or f"{HTTPStatus(status).phrase}.",
        "content": content,
        "headers": {name: header(text) for name, text in {**retry, **reply.headers}.items()},
    }
    return {key: value for key, value in described.items() if value}


def header(description: str, *, required: bool = True) -> Json:
    return {"description": description, "required": required, "schema": {"type": "string"}}
