"""The routes for browsers, which are outside the route table."""

from waiting_room.api.openapi.operations import path_parameters
from waiting_room.api.openapi.problems import problem, usual_problem
from waiting_room.api.openapi.schemas import Json, content, header, parameter

_HTML = content("text/html")


def _page(path: str, name: str, summary: str, replies: Json, *parameters: Json) -> Json:
    described = {
        "operationId": name,
        "tags": ["Pages"],
        "summary": summary,
        "security": [],
        "parameters": [*path_parameters(path), *parameters],
        "responses": replies,
    }
    return {path: {"get": described}}


def _internal(path: str, name: str, summary: str, replies: Json) -> Json:
    """One that only our own pages link to, and that any release may change."""
    return {path: {"get": _page(path, name, summary, replies)[path]["get"] | {"x-internal": True}}}


def page_paths() -> Json:
    bad_address = problem(422, "`returnTo` is not on an allowed origin, or `preview` is unknown.")
    bad_address["content"] |= _HTML["content"]
    return {
        **_page(
            "/wait/{queueId}",
            "showWaitingPage",
            "The waiting page, which joins the queue and returns the visitor when admitted.",
            {
                "200": {"description": "The page.", **_HTML},
                "404": {"description": "There is no such queue.", **_HTML},
                "422": bad_address,
                "503": {"description": "A page that tries again by itself.", **_HTML},
            },
            parameter("query", "returnTo", "A full address on one of the `allowedOrigins`."),
            parameter("query", "lang", "A language tag, which wins over `Accept-Language`."),
            parameter("query", "preview", "Shows one screen, such as `waiting`, without joining."),
        ),
        **_internal(
            "/wait/{queueId}/",
            "dropTrailingSlash",
            "Leads to the waiting page.",
            {"308": {"description": "Moved.", "headers": {"Location": header("The page.")}}},
        ),
        **_internal(
            "/wait/{queueId}/logo",
            "readLogo",
            "The logo on the waiting page.",
            {
                "200": {"description": "The image.", **content("image/*")},
                "404": usual_problem(404),
                "503": usual_problem(503),
            },
        ),
        **_internal(
            "/wait/assets/{version}/{name}",
            "readAsset",
            "A script or style of the waiting page.",
            {"200": {"description": "The file.", **content("text/*")}, "404": usual_problem(404)},
        ),
        **_page(
            "/admin",
            "showConsole",
            "The operators' console.",
            {"200": {"description": "The page.", **_HTML}},
        ),
    }
