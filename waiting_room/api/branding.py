"""How a tenant's waiting page looks."""

from waiting_room.tenants.branding import SECTION, Branding
from waiting_room.web.call import Call
from waiting_room.web.credentials import ADMIN, SUPPORT
from waiting_room.web.replies import Reply, json_reply, no_content
from waiting_room.web.routes import Routes

routes = Routes("Tenant")


@routes.add("GET", "/branding", by=SUPPORT, replies={200: Branding})
async def read_branding(call: Call) -> Reply:
    """The waiting page's name, logo, colours and texts: the defaults, until you set your own."""
    tenant = await call.services.tenants.get(call.tenant_id, max_age_seconds=0)
    return json_reply(Branding.of(tenant))


@routes.add("PUT", "/branding", by=ADMIN, replies={200: Branding})
async def replace_branding(call: Call, body: Branding) -> Reply:
    """Replaces the branding of all your queues. What you leave out goes back to its default."""
    await call.services.tenants.configure(call.tenant_id, SECTION, body.as_section)
    return json_reply(body)


@routes.add("DELETE", "/branding", by=ADMIN, replies={204: None})
async def remove_branding(call: Call) -> Reply:
    """Goes back to the default look."""
    await call.services.tenants.unconfigure(call.tenant_id, SECTION)
    return no_content()
