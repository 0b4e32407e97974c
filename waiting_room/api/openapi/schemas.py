"""JSON Schemas of the pydantic models, as the document's components."""

import re
from collections.abc import Iterable

from pydantic import BaseModel
from pydantic.json_schema import DefsRef, GenerateJsonSchema, JsonSchemaMode, models_json_schema
from pydantic_core import core_schema

from waiting_room.web.openapi import Json, parameter

Use = tuple[type[BaseModel], JsonSchemaMode]
PREFIX = "#/components/schemas/"


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def normalize_name(self, name: str) -> DefsRef:
        """`Page[Queue]` becomes `QueuePage`."""
        return DefsRef(super().normalize_name(re.sub(r"^(\w+)\[(\w+)\]$", r"\2\1", name)))

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        found = super().model_schema(schema)
        found.pop("title", None)
        # A later release may add a field to any reply, which a generated client must survive.
        if self.mode == "serialization" and found.get("additionalProperties") is False:
            del found["additionalProperties"]
        return found


class Schemas:
    def __init__(self, uses: Iterable[Use], queries: Iterable[type[BaseModel]]) -> None:
        query_uses: list[Use] = [(model, "validation") for model in dict.fromkeys(queries)]
        self._references, found = models_json_schema(
            [*dict.fromkeys(uses), *query_uses],
            ref_template=PREFIX + "{model}",
            schema_generator=_Generator,
        )
        self.components: Json = found["$defs"]
        self._queries = {
            use[0]: self.components.pop(self._references[use]["$ref"].removeprefix(PREFIX))
            for use in query_uses
        }

    def input(self, model: type[BaseModel]) -> Json:
        return self._references[model, "validation"]

    def output(self, model: type[BaseModel]) -> Json:
        return self._references[model, "serialization"]

    def query_parameters(self, model: type[BaseModel]) -> list[Json]:
        query = self._queries[model]
        return [
            _query_parameter(name, dict(schema), name in query.get("required", ()))
            for name, schema in query["properties"].items()
        ]


def _query_parameter(name: str, schema: Json, is_required: bool) -> Json:
    # A query string cannot say null: the parameter is left out.
    if choices := [each for each in schema.pop("anyOf", ()) if each != {"type": "null"}]:
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices}
    if schema.get("default") is None:
        schema.pop("default", None)
    return parameter("query", name, schema.pop("description", ""), schema, required=is_required)


def json_content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
