"""The HTTP API: one module per resource, each with its `routes`."""

import importlib
import pkgutil

from waiting_room.web.routes import Route


def route_table() -> list[Route]:
    modules = (
        importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    )
    return [route for module in modules for route in getattr(module, "routes", ())]
