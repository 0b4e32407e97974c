import pytest

from waiting_room import i18n


@pytest.mark.parametrize(
    ("locale", "language"),
    [
        ("hr", "hr"),
        ("de-AT", "de"),
        ("fr_CA.UTF-8", "fr"),
        ("ES-419", "es"),
        ("zh-Hans-CN", "en"),
        ("../de", "en"),
        (None, "en"),
    ],
)
def test_a_locale_gives_its_language_or_english(locale, language):
    assert i18n.language_of(locale) == language


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("hr-HR,hr;q=0.9,en;q=0.8", "hr"),
        ("ja, en;q=0.2, fr ; Q=0.7", "fr"),
        ("es,de", "es"),
        ("de;q=0", "en"),
        ("de;q=much, es;q=0.1", "es"),
        ("*", "en"),
        (None, "en"),
    ],
)
def test_accept_language_gives_the_best_liked_language(header, language):
    assert i18n.negotiate(header) == language
