"""A small shop whose seats are behind the Python middleware."""

from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from waiting_room.middleware.asgi import RequireSession
from waiting_room.middleware.guard import SESSION_KEY
from waiting_room_admin.demo.sale import CLUB, CREST, MATCH, SESSION_MINUTES, Sale

EUROS_BY_STAND = {"North": 25, "South": 25, "East": 40, "West": 65}
# The demo shares its machine with a crowd, and is no place to show a refusal for slowness.
PATIENCE_SECONDS = 10

_TEMPLATES = Environment(loader=PackageLoader("waiting_room_admin.demo", "."), autoescape=True)


def _page(step: str) -> Response:
    html = _TEMPLATES.get_template("box_office.html").render(
        step=step,
        club=CLUB,
        crest=CREST,
        match=MATCH,
        minutes=SESSION_MINUTES,
        stands=EUROS_BY_STAND,
    )
    return HTMLResponse(html, headers={"cache-control": "no-store"})


def box_office(sale: Sale) -> Starlette:
    async def buy(request: Request) -> Response:
        await sale.complete(request.scope[SESSION_KEY]["ticketId"])
        return RedirectResponse("/thanks", 303)

    app = Starlette(
        routes=[
            Route("/", lambda _: _page("home")),
            Route("/seats", lambda _: _page("seats")),
            Route("/seats/{stand}", buy, methods=["POST"]),
            Route("/thanks", lambda _: _page("thanks")),
        ]
    )
    app.add_middleware(
        RequireSession,
        url=sale.service_url,
        queue=sale.queue_id,
        paths="/seats",
        timeout_seconds=PATIENCE_SECONDS,
    )
    return app
