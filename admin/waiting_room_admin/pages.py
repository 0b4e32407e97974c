"""The routes that serve pages rather than the API."""

from starlette.routing import BaseRoute

from waiting_room_admin.console.site import console_routes


def page_routes() -> list[BaseRoute]:
    return console_routes()
