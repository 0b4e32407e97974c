"""The small pages that a guard shows in place of the site's, in the visitor's language."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from waiting_room.i18n import negotiate, translations

# A redirect keeps the address's fragment. A refresh does not, so it is only the fallback.
ONWARDS = "location.replace(document.links[0].href + location.hash)"
_DIGEST = b64encode(sha256(ONWARDS.encode()).digest()).decode()
POLICY = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_DIGEST}'"


@cache
def _template(language: str) -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    gettext = translations("guard", language).gettext
    environment.globals |= {"_": gettext, "language": language, "onwards": ONWARDS}
    return environment.get_template("page.html")


def render(
    accept_language: str, reason: str, link: str | None, refresh_seconds: int | None = None
) -> bytes:
    """With `refresh_seconds`, the page follows its link by itself."""
    template = _template(negotiate(accept_language))
    return template.render(reason=reason, link=link, refresh_seconds=refresh_seconds).encode()
