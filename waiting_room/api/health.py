"""Probes for load balancers and supervisors. Every role serves them."""

from typing import Literal

from waiting_room.errors import Unavailable
from waiting_room.model import Output
from waiting_room.web.call import Call
from waiting_room.web.credentials import ANYONE
from waiting_room.web.replies import Reply, json_reply
from waiting_room.web.routes import Routes

routes = Routes("Service")


class Health(Output):
    status: Literal["ok"] = "ok"


@routes.add("GET", "/healthz", by=ANYONE, replies={200: Health})
async def check_health(call: Call) -> Reply:
    """Says that the process lives."""
    return json_reply(Health())


@routes.add("GET", "/readyz", by=ANYONE, replies={200: Health})
async def check_readiness(call: Call) -> Reply:
    """Says that the process can serve joins, which takes Valkey but not Postgres."""
    if call.services.is_draining:
        raise Unavailable("This instance is shutting down.")
    await call.services.valkey.require_primary()
    return json_reply(Health())
