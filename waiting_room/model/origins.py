"""Web origins, spelled as browsers send them."""

from typing import Annotated

from pydantic import AfterValidator, AnyUrl, Field, ValidationError

DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: AnyUrl) -> str:
    port = "" if url.port in (None, DEFAULT_PORTS.get(url.scheme)) else f":{url.port}"
    return f"{url.scheme}://{(url.host or '').lower()}{port}"


def normalise_origin(text: str) -> str:
    advice = "must be a scheme and a host with no path or wildcard, such as https://shop.example"
    try:
        url = AnyUrl(text.strip())
    except ValidationError:
        raise ValueError(advice) from None
    has_more = url.path not in (None, "/") or url.query or url.fragment or url.username
    if not url.host or "*" in url.host or has_more:
        raise ValueError(advice)
    return origin_of(url)


Origin = Annotated[str, Field(max_length=300), AfterValidator(normalise_origin)]
