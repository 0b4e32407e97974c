"""The document is valid, and leaves out nothing that the service has."""

import inspect
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import schemathesis
from starlette.routing import Route

import waiting_room
from tests.api.openapi.documents import operations
from waiting_room.api import route_table
from waiting_room.api.openapi.document import build_document
from waiting_room.api.openapi.particulars import BY_HANDLER
from waiting_room.gateway.messages import Close
from waiting_room.model import Input, Output
from waiting_room.settings import Role
from waiting_room.web.application import create_app
from waiting_room.web.credentials import OPERATOR
from waiting_room.web.routes import ANY_METHOD, Routes
from waiting_room_admin.console.site import console_routes


def missing_from(document, *more_routes):
    services = SimpleNamespace(settings=SimpleNamespace(role=list(Role)))
    app = create_app(services, [*console_routes(), *more_routes])
    # What lies below /admin is the console's own business.
    paths = {each.path_format for each in app.routes if not each.path.startswith("/admin/")}
    in_table = {
        f"{'GET' if each.method == ANY_METHOD else each.method} {each.plain_path}"
        for each in route_table()
    }
    return (paths - document["paths"].keys()) | (in_table - operations(document).keys())


def test_the_document_is_valid_openapi_3_1(document):
    assert document["openapi"] == "3.1.0"
    schemathesis.openapi.from_dict(document).validate()
    names = Counter(each["operationId"] for each in operations(document).values())
    assert [name for name in names if names[name] > 1] == []
    assert [name for name, each in operations(document).items() if not each["summary"]] == []
    # pydantic falls back on module paths when two models have one name.
    assert [name for name in document["components"]["schemas"] if "__" in name] == []


def test_every_route_is_in_it(document):
    assert missing_from(document) == set()
    assert "GET /tickets/{ticketId}/ws" in operations(document)


def test_a_missing_route_is_noticed(document):
    assert missing_from(document, Route("/new", lambda _: None)) == {"/new"}
    all_but_one = [each for each in route_table() if each.handler.__name__ != "release_access"]
    assert missing_from(build_document(all_but_one)) == {"DELETE /access"}


def test_a_new_route_describes_itself():
    class Order(Input):
        seat_count: int

    class Receipt(Output):
        paid_cents: int

    routes = Routes()

    @routes.add("POST", "/orders/{orderId}", by=OPERATOR, replies={201: Receipt})
    async def place_order(call, body: Order):
        """Places an order. It is final."""

    document = build_document(routes, "https://example.com/line/")
    operation = document["paths"]["/orders/{orderId}"]["post"]
    assert (operation["summary"], operation["description"]) == ("Places an order.", "It is final.")
    assert operation["security"] == [{"apiKey": ["operator"]}]
    assert " ".join(operation["responses"]) == "201 400 401 403 404 413 422 503"
    assert document["components"]["schemas"]["Order"]["required"] == ["seatCount"]
    assert document["components"]["schemas"]["Receipt"]["required"] == ["paidCents"]
    assert document["servers"] == [{"url": "https://example.com/line"}]


def test_the_particulars_follow_the_handlers(document):
    handlers = {each.handler.__name__: each.handler for each in route_table()}
    assert BY_HANDLER.keys() <= handlers.keys()
    modules = {name: inspect.getmodule(handler) for name, handler in handlers.items()}
    assert {module for module in modules.values() if hasattr(module, "read_idempotency_key")} == {
        modules[name]
        for name, particulars in BY_HANDLER.items()
        if any(each["name"] == "Idempotency-Key" for each in particulars.parameters)
    }


def test_every_code_of_a_refusal_is_named(document):
    source = "".join(path.read_text() for path in Path(waiting_room.__path__[0]).rglob("*.py"))
    codes = set(re.findall(r'(?:\bcode=|\((?:Conflict|Forbidden), )"(\w+)"', source))
    only_from_commands = {"name_taken"}
    assert len(codes) > 15
    assert codes - set(re.findall(r"`(\w+)`", str(document))) == only_from_commands


def test_every_close_code_is_named(document):
    named = operations(document)["GET /tickets/{ticketId}/ws"]["x-close-codes"]
    assert {str(code.value) for code in Close} <= named.keys()
