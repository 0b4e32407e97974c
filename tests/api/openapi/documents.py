"""Reading an OpenAPI document."""

from copy import deepcopy
from types import SimpleNamespace

from jsonschema import Draft202012Validator

from waiting_room.runtime.web_worker import create_app
from waiting_room.settings import Role
from waiting_room.web.asgi import declared_routes
from waiting_room_admin.console.site import console_routes


def whole_app(*more_routes):
    services = SimpleNamespace(settings=SimpleNamespace(role=list(Role)))
    return create_app(services, [*console_routes(), *more_routes])


def served_routes():
    return declared_routes(whole_app())


def operations(document):
    """By method and path, such as `GET /access`."""
    return {
        f"{method.upper()} {path}": operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
    }


def resolve(document, node):
    while "$ref" in node:
        _, *steps = node["$ref"].split("/")
        node = document
        for step in steps:
            node = node[step]
    return node


def closed(document):
    """A copy in which a field that is not described is a fault. RFC 9457 leaves problems open."""
    document = deepcopy(document)
    for name, schema in document["components"]["schemas"].items():
        if "properties" in schema and name != "ProblemBody":
            schema["additionalProperties"] = False
    return document


def validate(document, schema, value):
    Draft202012Validator({**schema, "components": closed(document)["components"]}).validate(value)
