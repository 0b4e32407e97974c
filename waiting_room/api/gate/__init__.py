"""The gate, which a proxy or a middleware asks about each request of the site that it guards."""

from waiting_room.api.gate.decision import answer
from waiting_room.model import Output
from waiting_room.model.fields import Time
from waiting_room.model.times import from_ms
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE, SUPPORT
from waiting_room.web.openapi import Returns, parameter
from waiting_room.web.replies import ProblemBody, Reply, json_reply
from waiting_room.web.routes import ANY_METHOD, Routes

routes = Routes("Access")


class GateProblem(ProblemBody):
    queue_id: str = ""
    waiting_page: str = ""
    """Where to send a person. It is also in the header `X-Waiting-Room-Page`."""


class GateFaults(Output):
    """When the gate of an always-on queue was last asked in a way that lets nobody enter there."""

    asked_without_site_key_at: Time | None
    asked_with_subject_at: Time | None


_REFUSAL = {"X-Waiting-Room-Reason": "The cause, as in a problem's `code`."}
_REPLIES = {
    200: Returns(
        description="Let the request through. With no session, the identity is empty.",
        headers={
            "X-Waiting-Room-Ticket": "The ticket's id.",
            "X-Waiting-Room-Queue": "The queue's id.",
            "X-Waiting-Room-Tenant": "The tenant's id.",
            "X-Waiting-Room-Subject": "Percent-encoded. Empty if there is none.",
            "X-Waiting-Room-Expires": "The session's end.",
        },
    ),
    302: Returns(
        description="Pass this on to the browser, with any `Set-Cookie`.",
        headers={"Location": "The waiting page, or a step on the way back."},
    ),
    307: Returns(description="A yes, with `again`.", headers={"Location": "The same address."}),
    401: Returns(GateProblem, "There is no live session.", "text/html", _REFUSAL),
    503: Returns(GateProblem, "An outage, or a line for a crawler.", "text/html", _REFUSAL),
}
_FLAG = {"type": "boolean"}
_PARAMETERS = [
    parameter("header", "X-Session-Token", "Without it, the `Cookie` header is read."),
    *(
        parameter("header", f"X-Forwarded-{part}", "Of the visitor's request.")
        for part in ("Method", "Proto", "Host", "Uri", "Content-Length")
    ),
    parameter("header", "X-Waiting-Room-Key", "A site key. Visitors may then enter at the gate."),
    parameter("header", "X-Waiting-Room-Address", "With a site key: the visitor's address."),
    parameter("header", "X-Waiting-Room-Url", "With a site key: the address that was asked for."),
    parameter("query", "redirect", "Send browsers to the waiting page.", _FLAG),
    parameter("query", "subject", "Refuses any other subject. Ignored after a subpath."),
    parameter("query", "failOpen", "A yes in an outage. Ignored after a subpath.", _FLAG),
    parameter("query", "again", "For a reply that goes to the visitor: a yes is a 307.", _FLAG),
]


@routes.add(
    ANY_METHOD,
    "/gate/{queueId}/{path:subpath}",
    by=ANYONE,
    replies=_REPLIES,
    parameters=[parameter("path", "path", "Any path, slashes included."), *_PARAMETERS],
    operation_id="gateSubpath",
)
@routes.add(ANY_METHOD, "/gate/{queueId}", by=ANYONE, replies=_REPLIES, parameters=_PARAMETERS)
async def gate(call: Call) -> Reply:
    """Tells a reverse proxy whether to let a request through: 200, 401 or 503.

    With `?redirect=true`, a browser is sent to the waiting page and brought back from it. Pass on
    the `Set-Cookie` of a 200 too, and keep shared caches from storing that reply of the site.
    """
    return await answer(call)


@routes.add("GET", "/queues/{queueId}/gate", by=SUPPORT, replies={200: GateFaults})
async def read_gate_faults(call: Call) -> Reply:
    """Says whether a guard sends the visitors of an always-on queue through the line."""
    times = await call.services.entrance.guard_faults(call.tenant_id, call.queue_id)
    at = {fault: from_ms(at_ms) for fault, at_ms in times.items()}
    return json_reply(
        GateFaults(
            asked_without_site_key_at=at.get("no_site_key"),
            asked_with_subject_at=at.get("subject_pin"),
        )
    )
