"""The document as one page, which has no script and loads nothing."""

import json
import re
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from waiting_room.api.openapi.schemas import PREFIX
from waiting_room.web.openapi import Json

_BOUNDS = {
    ("minimum", "maximum"): "",
    ("minLength", "maxLength"): " characters",
    ("minItems", "maxItems"): " items",
}


def render_reference(document: Json) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"prose": _prose, "kind": _kind, "limits": _limits, "name": _name}
    sections: dict[str, list[Json]] = {tag["name"]: [] for tag in document["tags"]}
    webhooks = {"(your webhook)": document["webhooks"]["event"]}
    for path, item in (document["paths"] | webhooks).items():
        for method, each in item.items():
            if not each.get("x-internal"):
                sections[each["tags"][0]].append(each | {"method": method.upper(), "path": path})
    return environment.get_template("reference.html").render(
        document=document, components=document["components"], sections=sections
    )


def _name(reference: str) -> str:
    return reference.rpartition("/")[2]


def _prose(text: str) -> Markup:
    """All the Markdown that descriptions use: code spans and paragraphs."""
    with_code = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(with_code.replace("\n\n", "<br><br>"))


def _code(value: Any) -> Markup:
    return Markup("<code>{}</code>").format(json.dumps(value, ensure_ascii=False))


def _kind(schema: Json) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#schema-{0}">{0}</a>').format(schema["$ref"].removeprefix(PREFIX))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" or ").join(map(_kind, choices))
    if "const" in schema or "enum" in schema:
        return Markup(", ").join(map(_code, schema.get("enum") or [schema["const"]]))
    if "items" in schema:
        return Markup("list of ") + _kind(schema["items"])
    if isinstance(values := schema.get("additionalProperties"), dict):
        keys = _kind(schema.get("propertyNames", {"type": "string"}))
        return Markup("map from {} to {}").format(keys, _kind(values))
    return escape(schema.get("format") or schema.get("type", "any"))


def _limits(schema: Json) -> str:
    limits = []
    for choice in schema.get("anyOf", [schema]):
        for (low, high), unit in _BOUNDS.items():
            if low in choice and high in choice:
                limits.append(f"{choice[low]:,} to {choice[high]:,}{unit}.")
            elif high in choice:
                limits.append(f"At most {choice[high]:,}{unit}.")
    if schema.get("default") is not None:
        limits.append(f"Default `{json.dumps(schema['default'], ensure_ascii=False)}`.")
    return " ".join(limits)
