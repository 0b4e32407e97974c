"""What a later OpenAPI document has taken from the users of an earlier one.

./run python -m tests.api.openapi.compatibility v1   writes tests/released/v1/openapi.json
"""

import json
import sys
from pathlib import Path

from tests.api.openapi.documents import operations, resolve, served_routes
from waiting_room.api.openapi.document import build_document
from waiting_room.tenants.tenant import KEY_ROLES

RELEASED = Path(__file__).parents[2] / "released"
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaks(old, new):
    """One line for each."""
    return list(_Comparison(old, new).of_documents())


def _values(schema):
    return schema.get("enum") or ([schema["const"]] if "const" in schema else None)


def _lets_in(choices, credential):
    """Whether an operation's security takes that credential, with that role."""

    def rank(choice):
        return max(
            (KEY_ROLES.index(role) for roles in choice.values() for role in roles), default=0
        )

    return not choices or any(
        not each or (each.keys() == credential.keys() and rank(each) <= rank(credential))
        for each in choices
    )


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def of_documents(self):
        later = operations(self.new)
        for label, operation in operations(self.old).items():
            if operation.get("x-internal"):
                continue
            if label in later:
                yield from self.of_operations(label, operation, later[label])
            else:
                yield f"{label}: is gone"
        for name, item in self.old["webhooks"].items():
            pair = (item["post"], self.new["webhooks"][name]["post"])
            bodies = (each["requestBody"]["content"] for each in pair)
            yield from self.of_contents("webhook", *bodies, is_input=False)
            before, after = ({p["name"] for p in each["parameters"]} for each in pair)
            yield from (f"webhook {header}: is gone" for header in before - after)
        pushes = (each["x-push"]["schema"] for each in (self.old, self.new))
        yield from self.of_schemas("push", *pushes, is_input=False)

    def of_operations(self, label, old, new):
        if old["operationId"] != new["operationId"]:
            yield f"{label}: has another operationId"
        if not all(_lets_in(new["security"], each) for each in old["security"] or [{}]):
            yield f"{label}: refuses a credential that it took"
        yield from self.of_schemas(label, _as_object(old), _as_object(new), is_input=True)
        body, later_body = old.get("requestBody", {}), new.get("requestBody", {})
        if later_body.get("required") and not body.get("required"):
            yield f"{label} body: is now required"
        contents = (each.get("content", {}) for each in (body, later_body))
        yield from self.of_contents(f"{label} body", *contents, is_input=True)
        for status, reply in old["responses"].items():
            if status in new["responses"]:
                yield from self.of_replies(f"{label} {status}", reply, new["responses"][status])
            elif status < "400":
                yield f"{label} {status}: is gone"
        for name, is_input in (("x-receives", False), ("x-sends", True)):
            if name in old:
                yield from self.of_schemas(f"{label} {name}", old[name], new[name], is_input)

    def of_replies(self, place, old, new):
        old, new = resolve(self.old, old), resolve(self.new, new)
        for name in old.get("headers", {}).keys() - new.get("headers", {}).keys():
            yield f"{place} {name}: is gone"
        yield from self.of_contents(place, old.get("content", {}), new.get("content", {}), False)

    def of_contents(self, place, old, new, is_input):
        for media_type in old:
            if media_type in new:
                schemas = (each[media_type].get("schema", {}) for each in (old, new))
                yield from self.of_schemas(place, *schemas, is_input)
            else:
                yield f"{place} {media_type}: is gone"

    def of_schemas(self, place, old, new, is_input):
        """Input may only widen. A reply may gain fields and values, but no new type."""
        olds, news = _choices(self.old, old), _choices(self.new, new)
        old_types, new_types = ({each.get("type") for each in side} for side in (olds, news))
        given, taken = (old_types, new_types) if is_input else (new_types, old_types)
        if None not in taken and not given <= taken | ({"integer"} if "number" in taken else set()):
            yield f"{place}: has another type"
            return
        compare = self.of_inputs if is_input else self.of_outputs
        for one in olds:
            alike = [other for other in news if other.get("type") == one.get("type")]
            yield from min((list(compare(place, one, each)) for each in alike), key=len, default=[])

    def of_inputs(self, place, old, new):
        for name in set(new.get("required", ())) - set(old.get("required", ())):
            yield f"{place} {name}: is now required"
        for names, sign in ((LOWER_BOUNDS, 1), (UPPER_BOUNDS, -1)):
            for name in new.keys() & names:
                if name not in old or sign * new[name] > sign * old[name]:
                    yield f"{place}: has a tighter {name}"
        for name in new.keys() & ("pattern", "format"):
            if new[name] != old.get(name):
                yield f"{place}: has another {name}"
        if _values(new) and not set(_values(old) or [None]) <= set(_values(new)):
            yield f"{place}: takes fewer values"
        for name, field in old.get("properties", {}).items():
            if field.get("default") != new["properties"].get(name, field).get("default"):
                yield f"{place} {name}: has another default"
        yield from self.of_parts(place, old, new, is_input=True)

    def of_outputs(self, place, old, new):
        for name in set(old.get("required", ())) - set(new.get("required", ())):
            if name in new.get("properties", {}):
                yield f"{place} {name}: may now be absent"
        if _values(new) and not set(_values(old) or ()) <= set(_values(new)):
            yield f"{place}: has lost a value"
        if "format" in old and old["format"] != new.get("format"):
            yield f"{place}: has another format"
        yield from self.of_parts(place, old, new, is_input=False)

    def of_parts(self, place, old, new, is_input):
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.of_schemas(
                    f"{place} {name}", field, new["properties"][name], is_input
                )
            else:
                yield f"{place} {name}: is gone"
        for part in ("items", "additionalProperties", "propertyNames"):
            if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
                yield from self.of_schemas(place, old[part], new[part], is_input)


def _choices(document, schema):
    schema = resolve(document, schema)
    choices = schema.get("anyOf") or schema.get("oneOf")
    return [one for each in choices for one in _choices(document, each)] if choices else [schema]


def _as_object(operation):
    """An operation's parameters, as if they were the fields of one input."""
    parameters = {each["name"]: each for each in operation["parameters"]}
    return {
        "properties": {name: each["schema"] for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each["required"]],
    }


def _without_prose(node):
    if isinstance(node, list):
        return [_without_prose(each) for each in node]
    if not isinstance(node, dict):
        return node
    return {
        name: _without_prose(value)
        for name, value in node.items()
        if not (name in ("description", "summary", "tags") and not isinstance(value, dict))
    }


def _in_lines(node, depth):
    if depth == 0 or not isinstance(node, dict):
        return json.dumps(node, separators=(",", ":"))
    lines = (
        f"{json.dumps(name)}:{_in_lines(value, depth if name == 'components' else depth - 1)}"
        for name, value in node.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def as_kept(document):
    """Only what is promised, with a line for each path and schema so that a diff can be read."""
    return _in_lines(_without_prose(document), depth=2) + "\n"


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    copy = RELEASED / release / "openapi.json"
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text(as_kept(build_document(served_routes())))
