"""Continuing on another device: a link to a ticket, and its redemption."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlencode

import segno

from waiting_room.api.join import reply_of
from waiting_room.dispatchers.links import DEVICE_LINK, opens_ticket
from waiting_room.entry.codes import ticket_named_in
from waiting_room.entry.transfers import SINGLE_USE, issue_transfer, spend_transfer
from waiting_room.errors import InvalidCredentials, NotFound
from waiting_room.model import Input, Output, Query
from waiting_room.model.fields import Time
from waiting_room.model.ids import QUEUE_ID, queue_id_of
from waiting_room.model.return_to import checked_return_to
from waiting_room.model.ticket import TicketState
from waiting_room.model.ticket_replies import JoinReply
from waiting_room.model.times import from_ms
from waiting_room.services import Services
from waiting_room.tenants.hash_key import HashKey
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE, Callers
from waiting_room.web.idempotency import sent_idempotency_key
from waiting_room.web.openapi import conflict, problem
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("Tickets")

MAX_RETURN_TO_LENGTH = 300
"""Once encoded. With more, the QR code is too fine to scan from a phone's screen."""


class TransferRequest(Input):
    return_to: str | None = None
    """Where the other device goes when admitted. Of a very long one, only the origin is kept."""


class Transfer(Output):
    url: str
    """The waiting page with `#transfer=CODE`. It works once."""
    qr_code: str
    """`url` as a QR code: a data URL of an SVG image."""
    expires_at: Time


class Redemption(Input):
    code: str


class QueuePin(Query):
    queue_id: str | None = None
    """Refuses another queue's code. A browser on another origin must send it."""


@routes.add(
    "POST",
    "/tickets/{ticketId}/transfers",
    by=Callers(ticket_token=True),
    replies={
        201: Transfer,
        409: conflict("ticket_ended"),
        429: problem("`rate_limited`: a ticket gets 20 links at once, then one a minute."),
    },
    cors=True,
)
async def create_transfer(call: Call, body: TransferRequest) -> Reply:
    """Gives a link with which another device follows this ticket too, within 10 minutes."""
    services, queue_id = call.services, queue_id_of(call.ticket_id)
    assert call.ticket_claims
    await services.tickets.watch(call.ticket_claims)  # Seats it again if the stores have lost it.
    page = f"{_base_url(call)}/wait/{queue_id}"
    if body.return_to:
        origins = (await services.queues.view(queue_id)).settings.allowed_origins
        page += f"?{_query_for(checked_return_to(body.return_to, origins))}"
    code, expires_at_ms = await issue_transfer(services.scripts, call.tenant_id, call.ticket_id)
    url = f"{page}#transfer={code}"
    # Any mask scans well enough, and choosing the best takes several times as long.
    qr_code = segno.make_qr(url, mask=0).svg_data_uri(omitsize=True, light="#fff")
    return json_reply(Transfer(url=url, qr_code=qr_code, expires_at=from_ms(expires_at_ms)), 201)


def _base_url(call: Call) -> str:
    """Without PUBLIC_URL, the address at which our own page was reached beats the listener's."""
    settings, origin = call.services.settings, call.header("origin") or ""
    is_own_page = origin.partition("://")[2] == call.header("host") and len(origin) < 300
    return origin if is_own_page and not settings.public_url else settings.base_url


def _query_for(return_to: str) -> str:
    if len(query := urlencode({"returnTo": return_to}, safe=":/")) <= MAX_RETURN_TO_LENGTH:
        return query
    return urlencode({"returnTo": "/".join(return_to.split("/", 3)[:3])}, safe=":/")


async def _spend(services: Services, code: str, found: TicketState, key: bytes | None) -> bool:
    return await spend_transfer(services.scripts, found.ticket.id, code, key)


async def _is_devices_link(services: Services, code: str, found: TicketState, _: object) -> bool:
    key = HashKey.of(services.keyring, await services.tenants.get(found.queue.tenant_id))
    return key is not None and opens_ticket(key, code, found.ticket)


CODE_KINDS: dict[str, Callable[[Services, str, TicketState, bytes | None], Awaitable[bool]]] = {
    SINGLE_USE: _spend,
    DEVICE_LINK: _is_devices_link,
}
"""By a code's third part: whether the code, with any idempotency key, opens that live ticket."""


@routes.add(
    "POST",
    "/transfers/redeem",
    by=ANYONE,
    replies={
        200: JoinReply,
        401: problem("`invalid_code`: spent, late or unknown, or its ticket has ended."),
    },
    cors=True,
    idempotent=True,
)
async def redeem_transfer(call: Call, body: Redemption, query: QueuePin) -> Reply:
    """Trades a link's code for the ticket and its token. The first device keeps both."""
    services, parts = call.services, body.code.split(".", 3)
    queue_id, key = query.queue_id or parts[0], sent_idempotency_key(call, is_public=True)
    opens = CODE_KINDS.get(parts[2]) if len(parts) == 4 else None
    ticket_id = ticket_named_in(body.code, queue_id) if QUEUE_ID.fullmatch(queue_id) else None
    if opens and ticket_id:
        with suppress(NotFound):
            queue = await services.queues.view(queue_id)
            found = await services.engine.read(queue.tenant_id, ticket_id)
            live = found if isinstance(found, TicketState) and found.ticket.is_live else None
            # Last, so that a 503 above leaves the code good for another try.
            if live and await opens(services, body.code, live, key):
                return reply_of(services, False, live)
    raise InvalidCredentials("The link is spent, late or unknown.", code="invalid_code")
