"""The Starlette application."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute

from waiting_room.api import health, route_table
from waiting_room.errors import Problem
from waiting_room.page.routes import routes as page_routes
from waiting_room.services import Services
from waiting_room.settings import Role
from waiting_room.web.asgi import answer_exception, starlette_routes


def create_app(services: Services, extra_routes: Sequence[BaseRoute] = ()) -> Starlette:
    routes = starlette_routes(health.routes)
    if Role.API in services.settings.role:
        routes = [*starlette_routes(route_table() + page_routes), *extra_routes]
    app = Starlette(
        routes=routes,
        exception_handlers={Problem: answer_exception, HTTPException: answer_exception},
    )
    app.router.redirect_slashes = False
    app.state.services = services
    return app
