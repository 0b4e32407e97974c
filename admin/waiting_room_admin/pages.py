"""The routes that serve pages rather than the API."""

from starlette.routing import BaseRoute


def page_routes() -> list[BaseRoute]:
    return []
