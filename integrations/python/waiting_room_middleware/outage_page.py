"""The page for when the service cannot be asked for one of its own."""

import re

# The title, the text, the link, and the text for a form, as in the service's guard.po.
TEXTS = {
    "en": (
        "We'll be right back",
        "We cannot let you in just now. This page tries again by itself.",
        "Try again",
        "Your form was not sent. Reload this page in a moment to send it again.",
    ),
    "de": (
        "Wir sind gleich wieder da",
        "Wir können Sie gerade nicht einlassen. Diese Seite versucht es von selbst erneut.",
        "Erneut versuchen",
        "Ihr Formular wurde nicht gesendet. "
        "Laden Sie diese Seite gleich neu, um es erneut zu senden.",
    ),
    "es": (
        "Volvemos enseguida",
        "Ahora mismo no podemos dejarte entrar. Esta página lo volverá a intentar sola.",
        "Reintentar",
        "Tu formulario no se ha enviado. Recarga esta página en un momento para enviarlo de nuevo.",
    ),
    "fr": (
        "Nous revenons tout de suite",
        "Nous ne pouvons pas vous faire entrer pour l’instant. Cette page réessaie toute seule.",
        "Réessayer",
        "Votre formulaire n’a pas été envoyé. "
        "Rechargez cette page dans un instant pour le renvoyer.",
    ),
    "hr": (
        "Vraćamo se uskoro",
        "Trenutačno vas ne možemo pustiti. Ova će stranica sama pokušati ponovno.",
        "Pokušaj ponovno",
        "Vaš obrazac nije poslan. "
        "Za koji trenutak osvježite ovu stranicu da biste ga ponovno poslali.",
    ),
}
_RANGE = re.compile(r"([a-z]+)(?:[-_][\w-]*)?\s*(?:;\s*q=([01](?:\.\d*)?))?", re.ASCII)
# At an address with a fragment, a refresh only scrolls.
_RETRY = """<meta http-equiv="refresh" content="5">
<script>if (location.href.includes("#")) setTimeout(() => location.reload(), 5000)</script>
"""
_PAGE = """<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{refresh}<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 1.125rem/1.5 system-ui, sans-serif }}
main {{ max-width: 28rem; margin: 15vh auto 0; padding: 0 1rem }}
h1 {{ font-size: 1.5rem; line-height: 1.2 }}
</style>
<main><h1>{title}</h1><p>{text}</p>{link}</main>
</html>
"""


def outage_page(accept_language: str, *, is_form: bool) -> bytes:
    """A form's page does not retry, since that would be a GET without the fields."""
    items = map(str.strip, accept_language.lower().split(","))
    ranges = filter(None, map(_RANGE.fullmatch, items))
    weights = [(each[1], float(each[2] or 1)) for each in ranges if each[1] in TEXTS]
    language, _ = max([("en", 0.0), *weights], key=lambda each: each[1])
    title, text, link, form_text = TEXTS[language]
    return _PAGE.format(
        language=language,
        title=title,
        refresh="" if is_form else _RETRY,
        text=form_text if is_form else text,
        link="" if is_form else f'<p><a href="">{link}</a></p>',
    ).encode()
