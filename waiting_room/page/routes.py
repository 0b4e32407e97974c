"""Serves the page, its logo and its assets. Only Valkey is asked, and that once a second."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from waiting_room.errors import InvalidRequest, NotFound, Unavailable
from waiting_room.i18n import negotiate
from waiting_room.model.ids import QUEUE_ID
from waiting_room.model.queue import QueueSettings
from waiting_room.model.return_to import checked_return_to
from waiting_room.page.assets import Content, assets, assets_version
from waiting_room.page.rendering import Page, Variant, logo_version, render
from waiting_room.page.screens import SCREENS
from waiting_room.services import Services
from waiting_room.tenants.branding import Branding
from waiting_room.tenants.logo import Logo
from waiting_room.tenants.tenant import Tenant
from waiting_room.web.openapi import Returns, parameter, problem
from waiting_room.web.replies import ProblemBody
from waiting_room.web.routes import Routes

routes = Routes("Pages")

FOR_EVER = "public, max-age=31536000, immutable"
# The page holds nothing personal, so a CDN may take a rush of visitors off the service.
BRIEFLY_SHARED = "public, max-age=0, s-maxage=5"
REFUSAL_STATUSES = {"not_found": 404, "bad_return": 422, "unavailable": 503}
# An SVG that is opened by itself, rather than as an image, could otherwise run scripts here.
LOGO_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
# A weight of zero is a refusal.
_ACCEPTS_GZIP = re.compile(r"(?:^|,)\s*gzip\s*(?:,|$|;\s*q\s*=\s*[0.]*[1-9])", re.IGNORECASE)


@dataclass(frozen=True)
class _Owner:
    """A tenant as a cache key: every change to one gives it a new version."""

    id: str
    version: int
    tenant: Tenant = field(compare=False)


@routes.page(
    "/wait/assets/{version}/{name:path}",
    replies={200: Returns(None, "The file.", "text/*"), 404: problem()},
    is_internal=True,
)
async def read_asset(request: Request) -> Response:
    """A script or style of the waiting page."""
    asset = assets().get(request.path_params["name"])
    if asset is None:
        raise NotFound("There is no such file.")
    # During an upgrade, a page from one release may ask an instance of another.
    is_current = request.path_params["version"] == assets_version()
    return _response(request, asset, {"cache-control": FOR_EVER if is_current else "no-store"})


@routes.page(
    "/wait/{queueId}",
    replies={
        200: Returns(None, "The page.", "text/html"),
        404: Returns(None, "There is no such queue.", "text/html"),
        422: Returns(
            ProblemBody,
            "`returnTo` is not on an allowed origin, or `preview` is unknown.",
            "text/html",
        ),
        503: Returns(None, "A page that tries again by itself.", "text/html"),
    },
    parameters=[
        parameter("query", "returnTo", "A full address on one of the `allowedOrigins`."),
        parameter("query", "lang", "A language tag, which wins over `Accept-Language`."),
        parameter("query", "preview", "Shows one screen, such as `waiting`, without joining."),
    ],
)
async def show_waiting_page(request: Request) -> Response:
    """The waiting page, which joins the queue and returns the visitor when admitted."""
    query = request.query_params
    variant = Variant(
        language=negotiate(query.get("lang") or request.headers.get("accept-language"))
    )
    preview = query.get("preview")
    if preview is not None and preview not in SCREENS:
        raise InvalidRequest(("preview", f"must be one of {', '.join(SCREENS)}"))
    try:
        queue, owner = await _look_up(request, fresh=preview is not None)
    except NotFound:
        return _page_response(request, replace(variant, refusal="not_found"), None)
    except Unavailable:
        return _page_response(request, replace(variant, refusal="unavailable"), None)

    variant = replace(variant, queue_id=request.path_params["queueId"], queue_name=queue.name)
    try:
        site = _site(queue, query.get("returnTo"))
    except InvalidRequest:
        return _page_response(request, replace(variant, refusal="bad_return"), owner)
    # A key can join every anonymous queue of its tenant, so it is shown only where it is of use.
    joins = queue.join_policy == "anonymous" and preview is None
    key = owner.tenant.publishable_key if joins else None
    variant = replace(variant, site=site, preview=preview, publishable_key=key)
    return _page_response(request, variant, owner)


async def _look_up(request: Request, *, fresh: bool) -> tuple[QueueSettings, _Owner]:
    services: Services = request.app.state.services
    queue_id, max_age_seconds = request.path_params["queueId"], 0 if fresh else 1
    if not QUEUE_ID.fullmatch(queue_id):
        raise NotFound("There is no such queue: the id is malformed.")
    view = await services.queues.view(queue_id, max_age_seconds=max_age_seconds)
    tenant = await services.tenants.get(view.tenant_id, max_age_seconds=max_age_seconds)
    return view.settings, _Owner(tenant.id, tenant.version, tenant)


def _site(queue: QueueSettings, return_to: str | None) -> str | None:
    if return_to:
        return "/".join(checked_return_to(return_to, queue.allowed_origins).split("/", 3)[:3])
    # Someone called to a desk must stay on the page, which says where to go.
    return next(iter(queue.allowed_origins), None) if queue.mode == "capacity" else None


@lru_cache(maxsize=256)
def _branding(owner: _Owner | None) -> Branding:
    return Branding.of(owner.tenant) if owner else Branding()


@lru_cache(maxsize=256)
def _page(variant: Variant, owner: _Owner | None) -> Page:
    return render(variant, _branding(owner))


def _page_response(request: Request, variant: Variant, owner: _Owner | None) -> Response:
    page = _page(variant, owner)
    headers = {
        "cache-control": "no-store" if variant.refusal or variant.preview else BRIEFLY_SHARED,
        "content-language": variant.language,
        "content-security-policy": page.policy,
        "referrer-policy": "no-referrer",
        "vary": "Accept-Encoding, Accept-Language",
    }
    if variant.refusal == "unavailable":
        headers["retry-after"] = str(Unavailable.retry_after_seconds)
    return _response(request, page.html, headers, REFUSAL_STATUSES.get(variant.refusal or "", 200))


@routes.page(
    "/wait/{queueId}/",
    replies={308: Returns(description="Moved.", headers={"Location": "The page."})},
    is_internal=True,
)
async def drop_trailing_slash(request: Request) -> Response:
    """Leads to the waiting page."""
    queue_id, query = request.path_params["queueId"], request.scope["query_string"]
    return RedirectResponse(f"../{queue_id}?{query.decode('latin-1')}".removesuffix("?"), 308)


@routes.page(
    "/wait/{queueId}/logo",
    replies={200: Returns(None, "The image.", "image/*"), 404: problem(), 503: problem()},
    is_internal=True,
)
async def read_logo(request: Request) -> Response:
    """The logo on the waiting page."""
    version = request.query_params.get("v")
    _, owner = await _look_up(request, fresh=False)
    if version != _logo(owner)[0]:
        # The page may have come from a process that has already seen a new logo.
        _, owner = await _look_up(request, fresh=True)
    current, logo = _logo(owner)
    if logo is None:
        raise NotFound("The queue's tenant has no logo.")
    headers = {
        "cache-control": FOR_EVER if version == current else "no-store",
        "content-security-policy": LOGO_POLICY,
    }
    return _response(request, logo, headers)


@lru_cache(maxsize=256)
def _logo(owner: _Owner) -> tuple[str | None, Content | None]:
    """Its version and its content."""
    data_url = _branding(owner).logo
    return (logo_version(data_url), Content.of(*Logo.parse(data_url))) if data_url else (None, None)


def _response(
    request: Request, content: Content, headers: dict[str, str], status: int = 200
) -> Response:
    headers = {"vary": "Accept-Encoding", "x-content-type-options": "nosniff"} | headers
    if not _ACCEPTS_GZIP.search(request.headers.get("accept-encoding", "")):
        return Response(content.plain, status, headers, content.media_type)
    headers["content-encoding"] = "gzip"
    return Response(content.gzipped, status, headers, content.media_type)
