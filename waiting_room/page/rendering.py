"""Turns a queue's name and a tenant's branding into the page and its Content-Security-Policy."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from waiting_room.i18n import translations
from waiting_room.page.assets import Content, assets_version
from waiting_room.page.colors import palette
from waiting_room.page.screens import REFUSALS, SCREENS, Screen
from waiting_room.tenants.branding import Branding

DOMAIN = "page"
# Asked for together, rather than one round trip after another. The solver is not among them.
PRELOADS = [
    "view.js",
    "memory.js",
    "client/index.js",
    "client/api.js",
    "client/follower.js",
    "client/saved.js",
]

_TEMPLATES = Environment(
    loader=PackageLoader("waiting_room.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@dataclass(frozen=True, kw_only=True)
class Variant:
    """All that one page differs in from another, besides its branding. None of it is personal."""

    language: str
    queue_id: str | None = None
    queue_name: str | None = None
    publishable_key: str | None = None
    site: str | None = None
    """The origin that the visitor goes back to."""
    preview: str | None = None
    """One of SCREENS, to show with sample figures."""
    refusal: str | None = None
    """One of REFUSALS, to show without the client."""


@dataclass(frozen=True)
class Page:
    html: Content
    policy: str


def render(variant: Variant, branding: Branding) -> Page:
    _ = translations(DOMAIN, variant.language).gettext
    colors = palette(branding.colors.primary, branding.colors.accent or branding.colors.primary)
    style = ":root{" + ";".join(f"--{name}:{color}" for name, color in colors.items()) + "}"
    screen_name = variant.refusal or "joining"
    # Addresses are relative, so the page also works where a proxy serves it under a path.
    html = _TEMPLATES.get_template("page.html").render(
        _=_,
        language=variant.language,
        heading=variant.queue_name or _("Waiting room"),
        organiser=branding.name,
        footer=branding.own_words(variant.language, "footer"),
        logo_url=branding.logo and f"{variant.queue_id}/logo?v={logo_version(branding.logo)}",
        theme_color=branding.colors.primary,
        style=style,
        assets_url=f"assets/{assets_version()}",
        script="preview.js" if variant.preview else "page.js",
        preloads=[] if variant.preview else PRELOADS,
        screen_name=screen_name,
        screen=_worded(screen_name, variant.language, branding),
        site=variant.site,
        settings=None if variant.refusal else _settings(variant, branding),
    )
    return Page(Content.of("text/html", html.encode()), _policy(style, variant))


def logo_version(data_url: str) -> str:
    return hashlib.sha256(data_url.encode()).hexdigest()[:12]


def _worded(name: str, language: str, branding: Branding) -> Screen:
    gettext = translations(DOMAIN, language).gettext
    icon, title, text = SCREENS.get(name) or REFUSALS[name]
    return Screen(
        icon,
        branding.own_words(language, name, "title") or gettext(title),
        branding.own_words(language, name, "text") or gettext(text),
    )


def _settings(variant: Variant, branding: Branding) -> dict[str, Any]:
    _ = translations(DOMAIN, variant.language).gettext
    return {
        "queueId": variant.queue_id,
        "publishableKey": variant.publishable_key,
        "site": variant.site,
        "preview": variant.preview,
        "screens": {name: _worded(name, variant.language, branding)._asdict() for name in SCREENS},
        "phrases": {
            "unknown": _("Not known yet"),
            "heldUntil": _("Your turn is held until {time}."),
        },
    }


def _policy(style: str, variant: Variant) -> str:
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return "; ".join(
        [
            "default-src 'none'",
            "script-src 'self'",
            f"style-src 'self' 'sha256-{style_hash}'",
            "img-src 'self' data:",
            "connect-src 'self'",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'self'" if variant.preview else "frame-ancestors 'none'",
            "require-trusted-types-for 'script'",
        ]
    )
