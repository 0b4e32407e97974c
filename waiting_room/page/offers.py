"""What the page offers a visitor who wants to walk away, and the worker that shows a web push."""

from typing import NamedTuple, Self

from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.push_settings import PUSH_CHANNELS, PUSH_KEYS
from waiting_room.page.inline import script
from waiting_room.tenants.tenant import Tenant
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.openapi import Returns
from waiting_room.web.replies import Reply
from waiting_room.web.routes import Routes

routes = Routes("Pages")

WORKER_HEADERS = (
    ("content-type", "text/javascript; charset=utf-8"),
    ("cache-control", "public, max-age=300"),
    ("content-security-policy", "default-src 'none'"),
    ("x-content-type-options", "nosniff"),
)


class Offers(NamedTuple):
    push_key: str | None = None
    has_mail: bool = False

    @classmethod
    def of(cls, tenant: Tenant) -> Self:
        push_key = tenant.config.get(PUSH_KEYS, {}).get(ChannelName.WEBPUSH)
        return cls(push_key, ChannelName.EMAIL in tenant.config.get(PUSH_CHANNELS, ()))


NO_OFFERS = Offers()


@routes.add(
    "GET",
    "/wait/{queueId}/worker.js",
    by=ANYONE,
    replies={200: Returns(None, "The script.", "text/javascript")},
    is_internal=True,
)
async def read_push_worker(call: Call) -> Reply:
    """The service worker. Its path gives each queue a subscription of its own."""
    return Reply(200, script("worker.js").encode(), WORKER_HEADERS)
