"""What a route declares for the OpenAPI document, beyond its handler's signature."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from waiting_room.web.replies import ProblemBody

Json = dict[str, Any]


class Returns(NamedTuple):
    """A reply that takes more than its model to describe."""

    model: type[BaseModel] | None = None
    description: str = ""
    media_type: str | None = None
    """Of a body that is not the model."""
    headers: Mapping[str, str] = {}
    """Each one's description, by its name."""


def problem(description: str = "") -> Returns:
    """With no description, it is what the status means on any route."""
    return Returns(ProblemBody, description)


NONE_SET = problem("`not_found`: none is set.")


def conflict(*codes: str) -> Returns:
    return problem(", ".join(f"`{code}`" for code in codes) + ".")


def parameter(
    place: str, name: str, description: str, schema: Json | None = None, *, required: bool = False
) -> Json:
    described = {"description": description} if description else {}
    return {
        "name": name,
        "in": place,
        "required": required or place == "path",
        **described,
        "schema": schema or {"type": "string"} | ({"minLength": 1} if place == "path" else {}),
    }
