"""What a handler's signature cannot tell: headers, its own refusals, replies that are not JSON."""

from dataclasses import dataclass, field

from waiting_room.api.openapi.problems import conflict, problem, usual_problem
from waiting_room.api.openapi.schemas import Json, content, header, parameter
from waiting_room.web.idempotency import MAX_KEY_LENGTH, MIN_PUBLIC_KEY_LENGTH


@dataclass(frozen=True)
class Particulars:
    replies: dict[int, Json] = field(default_factory=dict)
    """Added to the generated replies, or merged into them."""
    parameters: list[Json] = field(default_factory=list)


PATH_PARAMETERS = {
    "installationId": "Your name for the app's installation.",
    "path": "Any path, slashes included.",
    "subject": "Your id of the user, percent-encoded.",
}

_IDEMPOTENCY_KEY = parameter(
    "header",
    "Idempotency-Key",
    "The same key gets the same result for at least 10 minutes. With a publishable key it needs "
    f"{MIN_PUBLIC_KEY_LENGTH} characters or more.",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
)
_REPLAYED = {
    "headers": {
        "Idempotent-Replayed": header("`true` if an earlier request with this key did the work.")
        | {"required": False}
    }
}
_BAD_SESSION = problem(401, "`invalid_credentials`, `wrong_queue` or `wrong_subject`.")
_MAY_BE_UNSET = Particulars({404: problem(404, "`not_found`: none is set.")})
_REFUSED_WHEN_CLOSED = Particulars({409: conflict("queue_closed")})
_REASON = {"X-Waiting-Room-Reason": header("The cause, as in a problem's `code`.")}
_FOR_BROWSERS: Json = {"text/plain": {}}


def _gate_refusal(status: int, description: str) -> Json:
    reply = problem(status, description)
    return reply | {
        "content": reply["content"] | _FOR_BROWSERS,
        "headers": reply.get("headers", {}) | _REASON,
    }


_GATE = Particulars(
    {
        200: {
            "description": "Let the request through.",
            "headers": {
                "X-Waiting-Room-Ticket": header("The ticket's id."),
                "X-Waiting-Room-Queue": header("The queue's id."),
                "X-Waiting-Room-Subject": header("Percent-encoded. Empty if there is none."),
                "X-Waiting-Room-Expires": header("The session's end."),
            },
        },
        302: {
            "description": "Pass this on to the browser, with any `Set-Cookie`.",
            "headers": {"Location": header("The waiting page, or a step on the way back.")},
        },
        401: _gate_refusal(401, "There is no live session."),
        503: _gate_refusal(503, "The service cannot say now."),
    },
    [
        parameter("header", "X-Session-Token", "Without it, the `Cookie` header is read."),
        *(
            parameter("header", f"X-Forwarded-{part}", "Of the visitor's request.")
            for part in ("Method", "Proto", "Host", "Uri")
        ),
        parameter("query", "redirect", "Send browsers to the waiting page.", {"type": "boolean"}),
        parameter("query", "subject", "Refuses any other subject. Ignored after a subpath."),
    ],
)

BY_HANDLER = {
    "call_next": Particulars(
        {
            200: _REPLAYED,
            409: conflict("wrong_mode", "queue_not_open", "queue_paused", "queue_closed"),
            429: problem(429, "`rate_limited`: `admitPerMinute` allows nobody yet."),
        },
        [_IDEMPOTENCY_KEY],
    ),
    "change_queue": Particulars({409: conflict("external_id_taken")}),
    "check_access": Particulars(
        {
            200: {"headers": {"Cache-Control": header("`private, max-age=N`.")}},
            401: _BAD_SESSION,
            410: problem(410, "`session_ended`: the session was real, and is over."),
        }
    ),
    "complete_ticket": Particulars({409: conflict("not_admitted")}),
    "create_code": Particulars({409: conflict("not_admitted")}),
    "create_key": Particulars(
        {
            200: {"description": "The key that this `Idempotency-Key` made in the last hour."},
            409: conflict("too_many_keys", "idempotency_key_used"),
        },
        [_IDEMPOTENCY_KEY],
    ),
    "create_queue": Particulars(
        {
            200: {"description": "The queue with that `externalId` or `Idempotency-Key`."},
            409: conflict("idempotency_key_used"),
        },
        [_IDEMPOTENCY_KEY],
    ),
    "create_webhook": Particulars(
        {
            200: {"description": "The endpoint that this `Idempotency-Key` made in the last hour."},
            409: conflict("too_many_webhooks", "idempotency_key_used"),
        },
        [_IDEMPOTENCY_KEY],
    ),
    "delete_queue": Particulars({409: conflict("queue_in_use")}),
    "exchange_code": Particulars({401: problem(401, "`invalid_code`: spent, late or unknown.")}),
    "export_tickets": Particulars({200: content("text/csv")}),
    "extend_session": Particulars({409: conflict("extension_refused")}),
    "gate": _GATE,
    "join_queue": Particulars(
        {
            200: {"description": "The ticket that this subject or key already has."},
            401: problem(401, "`invalid_credentials` or `invalid_identity`."),
            403: problem(403, "`forbidden`, `challenge_required` or `invalid_challenge`."),
            409: conflict("queue_not_open", "queue_closed", "queue_full"),
            429: problem(429, "`rate_limited`: too many joins from this address."),
        },
        [_IDEMPOTENCY_KEY],
    ),
    "pause_queue": _REFUSED_WHEN_CLOSED,
    "read_apns": _MAY_BE_UNSET,
    "read_fcm": _MAY_BE_UNSET,
    "read_identity": _MAY_BE_UNSET,
    "read_openapi": Particulars({200: content("application/json", {"type": "object"})}),
    "read_reference": Particulars({200: content("text/html")}),
    "register_device": Particulars({409: conflict("too_many_devices")}),
    "release_access": Particulars({401: _BAD_SESSION}),
    "remove_device": Particulars({422: usual_problem(422)}),
    "resume_queue": _REFUSED_WHEN_CLOSED,
    "revoke_key": Particulars({409: conflict("last_admin_key")}),
    "rotate_webhook_secret": Particulars(
        {200: _REPLAYED, 409: conflict("too_many_secrets", "idempotency_key_used")},
        [_IDEMPOTENCY_KEY],
    ),
}
