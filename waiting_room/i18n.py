"""Languages and their catalogues, shared by the waiting page and pushes.

English is the text in the source. Each other language has `locales/<language>/<domain>.po`, which
is compiled in memory when first used, so a translation needs no build step.
"""

import re
from functools import cache
from io import BytesIO
from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import NullTranslations, Translations

DEFAULT_LANGUAGE = "en"
LANGUAGES = (DEFAULT_LANGUAGE, "de", "es", "fr", "hr")
LOCALES_DIR = Path(__file__).parent / "locales"

_SUBTAG_SEPARATOR = re.compile(r"[-_.@]")
_WEIGHTED_RANGE = re.compile(r"([\w*-]+)\s*(?:;\s*q\s*=\s*([01](?:\.\d*)?))?", re.IGNORECASE)


def primary_subtag(locale: str) -> str:
    """`de` for `de-AT`, `de_DE.UTF-8` and `DE`."""
    return _SUBTAG_SEPARATOR.split(locale.strip(), maxsplit=1)[0].lower()


def language_of(locale: str | None) -> str:
    """The language of a locale if we have it, or else English."""
    language = primary_subtag(locale or "")
    return language if language in LANGUAGES else DEFAULT_LANGUAGE


def negotiate(accept_language: str | None) -> str:
    """The language that an Accept-Language header likes best among ours, or else English."""
    best, best_weight = DEFAULT_LANGUAGE, 0.0
    for item in (accept_language or "").split(","):
        if match := _WEIGHTED_RANGE.fullmatch(item.strip()):
            language, weight = primary_subtag(match[1]), float(match[2] or 1)
            if language in LANGUAGES and weight > best_weight:
                best, best_weight = language, weight
    return best


@cache
def translations(domain: str, language: str) -> NullTranslations:
    """A gettext catalogue for one of LANGUAGES. What it lacks comes out in English."""
    if language == DEFAULT_LANGUAGE:
        return NullTranslations()
    with (LOCALES_DIR / language / f"{domain}.po").open("rb") as source:
        catalogue = read_po(source, locale=language, domain=domain, abort_invalid=True)
    compiled = BytesIO()
    write_mo(compiled, catalogue)
    compiled.seek(0)
    return Translations(compiled, domain)
