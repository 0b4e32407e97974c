import re

import pytest

from waiting_room import i18n
from waiting_room.dispatchers.texts import (
    BUILT_IN,
    Facts,
    PushMessages,
    TextName,
    write_alert,
    write_link,
)

OURS = PushMessages()


@pytest.mark.parametrize("language", i18n.LANGUAGES[1:])
def test_every_text_is_translated_with_the_same_placeholders(language):
    for text in {text for pair in BUILT_IN.values() for text in pair}:
        translated = i18n.translations("push", language).gettext(text)
        assert translated != text
        assert sorted(re.findall(r"{\w+}", translated)) == sorted(re.findall(r"{\w+}", text))


def test_every_text_can_be_overridden():
    assert set(TextName.__args__) == set(BUILT_IN)


@pytest.mark.parametrize(
    ("locale", "seconds", "ending"),
    [
        (None, 1199.4, "20 minutes."),
        ("ja-JP", 1190, "19 minutes."),
        ("en", 89.6, "90 seconds."),
        ("de_AT", 3 * 3600 + 3000, "3 Stunden."),
        ("hr", 180, "3 minute."),
        ("hr", 300, "5 minuta."),
    ],
)
def test_an_admission_states_the_time_left(locale, seconds, ending):
    _, body = write_alert(OURS, locale, "admitted", None, Facts("Final", seconds))
    assert body.endswith(ending)


def test_a_reason_picks_its_own_text_if_there_is_one():
    assert write_alert(OURS, "es", "cancelled", "sold_out", Facts("Final"))[0] == "Agotado"
    assert write_alert(OURS, "en", "cancelled", "rain", Facts("Final")) == (
        "You are no longer in line",
        "Final: your place was cancelled.",
    )


@pytest.mark.parametrize(
    ("locale", "title"),
    [
        ("pt_BR", "Sua vez"),
        ("pt-PT", "A sua vez"),
        ("ja", "Go!"),
        (None, "Go!"),
        ("hr", "Vi ste na redu"),
    ],
)
def test_the_nearest_language_wins_and_ours_beats_the_tenants_english(locale, title):
    titles = {"pt-BR": "Sua vez", "pt": "A sua vez", "en": "Go!"}
    texts = {tag: {"admitted": {"title": text}} for tag, text in titles.items()}
    messages = PushMessages.model_validate({"texts": texts})
    assert write_alert(messages, locale, "admitted", "called", Facts("Final", 60))[0] == title


def test_values_stay_text():
    facts = Facts("{position} {0.__class__} \\1", position=1000)
    _, body = write_alert(OURS, "de", "position_changed", None, facts)
    assert body == "{position} {0.__class__} \\1: Sie sind auf Platz 1.000 der Warteschlange."
    link = write_link("app://match/{externalId}?t={ticketId}", {"externalId": "a/b?c=d é"})
    assert link == "app://match/a%2Fb%3Fc%3Dd%20%C3%A9?t="
