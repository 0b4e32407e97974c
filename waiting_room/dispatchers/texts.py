"""What a push says: our texts in the device's language, and a tenant's own in their place."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple
from urllib.parse import quote

from babel.numbers import format_decimal
from babel.units import format_unit
from pydantic import AfterValidator, Field

from waiting_room import i18n
from waiting_room.model.fields import Input

TextName = Literal[
    "admitted",
    "admitted.called",
    "position_changed",
    "turn_near",
    "session_expired",
    "expired",
    "cancelled",
    "cancelled.closed",
    "cancelled.sold_out",
]

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8}){0,3}")
# A session of 20 minutes should not read as 19 because its push took a moment.
_ROUNDING_SECONDS = 5


def _(message: str) -> str:
    """Marks a text for `pybabel extract`. It is translated when the device is known."""
    return message


_OUT_OF_LINE = _("You are no longer in line")
BUILT_IN: dict[str, tuple[str, str]] = {
    "admitted": (_("It's your turn"), _("{queue}: go ahead now. Time left: {timeLeft}.")),
    "admitted.called": (
        _("It's your turn"),
        _("{queue}: please go to {label}. Time left: {timeLeft}."),
    ),
    "position_changed": (
        _("You're getting closer"),
        _("{queue}: you are number {position} in line."),
    ),
    "turn_near": (
        _("Your turn is near"),
        _("{queue}: get ready, it should be only a few minutes."),
    ),
    "session_expired": (_("Your time is up"), _("{queue}: your turn has ended.")),
    "expired": (_OUT_OF_LINE, _("{queue}: your place has expired.")),
    "cancelled": (_OUT_OF_LINE, _("{queue}: your place was cancelled.")),
    "cancelled.closed": (_("The line has closed"), _("{queue}: your place was cancelled.")),
    "cancelled.sold_out": (
        _("Sold out"),
        _("{queue}: sorry, everything is sold. Thank you for waiting."),
    ),
}


def _with_placeholders(*known: str) -> AfterValidator:
    def check(template: str) -> str:
        for name in _PLACEHOLDER.findall(template):
            if name not in known:
                choices = ", ".join(f"{{{each}}}" for each in known)
                raise ValueError(f"has the unknown placeholder {{{name}}}; use {choices}")
        return template

    return AfterValidator(check)


def _language_tag(text: str) -> str:
    tag = text.lower().replace("_", "-")
    if not _LANGUAGE_TAG.fullmatch(tag):
        raise ValueError("must be a language tag, such as it or pt-BR")
    return tag


def _absolute_link(link: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:\S+", link):
        raise ValueError("must be a URL with no spaces, such as myapp://queues/{queueId}")
    return link


Template = Annotated[
    str,
    Field(min_length=1, max_length=10_000),
    _with_placeholders("queue", "timeLeft", "position", "label"),
]
Link = Annotated[
    str,
    Field(max_length=512),
    AfterValidator(_absolute_link),
    _with_placeholders("queueId", "ticketId", "externalId", "type"),
]


class Text(Input):
    """What is left out keeps our text."""

    title: Template | None = None
    body: Template | None = None


class PushMessages(Input):
    link: Link | None = None
    """Where a tap leads. By default, the queue's waiting page."""
    android_channel_id: str | None = Field(None, min_length=1, max_length=100)
    """The app's notification channel, which decides how loudly Android shows the alert."""
    texts: dict[Annotated[str, AfterValidator(_language_tag)], dict[TextName, Text]] = {}
    """By language tag, and then by the name of the text."""


class Facts(NamedTuple):
    """What a text may mention."""

    queue: str
    seconds_left: float | None = None
    position: int | None = None
    label: str | None = None


def write_alert(
    messages: PushMessages, locale: str | None, kind: str, variant: str | None, facts: Facts
) -> tuple[str, str]:
    """The title and the body. `variant` picks a text such as `cancelled.sold_out`, if any."""
    name = f"{kind}.{variant}" if f"{kind}.{variant}" in BUILT_IN else kind
    language = i18n.language_of(locale)
    own = _own_text(messages, [*_ever_broader_tags(locale), language], name, kind)
    translate = i18n.translations("push", language).gettext
    title, body = map(translate, BUILT_IN[name])
    values = {
        "queue": facts.queue,
        "label": facts.label,
        "position": facts.position and format_decimal(facts.position, locale=language),
        "timeLeft": facts.seconds_left and _duration(facts.seconds_left, language),
    }
    return _fill(own.title or title, values), _fill(own.body or body, values)


def write_link(template: str, values: Mapping[str, str | None]) -> str:
    return _fill(template, {name: quote(value or "", safe="") for name, value in values.items()})


def _fill(template: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1]) or ""), template)


def _ever_broader_tags(locale: str | None) -> list[str]:
    subtags = re.findall(r"[a-z0-9]+", (locale or "").lower())
    return ["-".join(subtags[:length]) for length in range(len(subtags), 0, -1)]


def _own_text(messages: PushMessages, tags: list[str], *names: str) -> Text:
    for tag in tags:
        texts: dict[str, Text] = {**messages.texts.get(tag, {})}  # type: ignore[dict-item]
        for name in names:
            if name in texts:
                return texts[name]
    return Text()


def _duration(seconds: float, language: str) -> str:
    """Rounds down, so as not to promise time that the visitor lacks."""
    for unit, length in (("hour", 3600), ("minute", 60)):
        if (count := int(seconds + _ROUNDING_SECONDS) // length) >= 2:
            return format_unit(count, f"duration-{unit}", locale=language)
    return format_unit(round(seconds), "duration-second", locale=language)
