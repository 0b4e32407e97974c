"""The refusals: what each status means on any route."""

from waiting_room.api.openapi.schemas import PREFIX, Json, content, header
from waiting_room.web.parsing import MAX_BODY_BYTES
from waiting_room.web.replies import ProblemBody

MEANINGS = {
    400: "`invalid_json`: the body is not JSON in UTF-8.",
    401: "`invalid_credentials`: the credential is missing, forged or revoked.",
    403: "`forbidden`: the credential is valid, but may not do this.",
    404: "`not_found`: it does not exist, or it is another tenant's.",
    413: f"`too_large`: the body is over {MAX_BODY_BYTES // 1024} KiB.",
    422: "`invalid_request`: `errors` names each field at fault.",
    503: "`unavailable`: the service cannot say now. Keep your tokens and try again.",
}


def problem(status: int, description: str | None = None) -> Json:
    reply = {
        "description": description or MEANINGS[status],
        **content("application/problem+json", {"$ref": PREFIX + ProblemBody.__name__}),
    }
    if status in (429, 503):
        reply["headers"] = {"Retry-After": header("Seconds to wait.")}
    return reply


def usual_problems() -> Json:
    return {f"Problem{status}": problem(status) for status in MEANINGS}


def usual_problem(status: int) -> Json:
    return {"$ref": f"#/components/responses/Problem{status}"}


def conflict(*codes: str) -> Json:
    return problem(409, ", ".join(f"`{code}`" for code in codes) + ".")
