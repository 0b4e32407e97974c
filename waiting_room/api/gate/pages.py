"""The small pages that a guard shows in place of the site's, in the visitor's language."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from waiting_room.i18n import negotiate, translations

POLICY = "default-src 'none'; style-src 'unsafe-inline'"


@cache
def _template(language: str) -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.globals |= {"_": translations("guard", language).gettext, "language": language}
    return environment.get_template("page.html")


def render(
    accept_language: str, reason: str, link: str | None, refresh_seconds: int | None = None
) -> bytes:
    """With `refresh_seconds`, the page follows its link by itself."""
    template = _template(negotiate(accept_language))
    return template.render(reason=reason, link=link, refresh_seconds=refresh_seconds).encode()
