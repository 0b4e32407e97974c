"""Reading an OpenAPI document."""

from copy import deepcopy

from jsonschema import Draft202012Validator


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
