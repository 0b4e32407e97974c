import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from waiting_room import page
from waiting_room.i18n import DEFAULT_LANGUAGE, LANGUAGES, LOCALES_DIR

SOURCES = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


@pytest.mark.parametrize("language", sorted(set(LANGUAGES) - {DEFAULT_LANGUAGE}))
def test_a_catalogue_translates_exactly_what_the_page_says(language):
    said = {found[2] for found in extract_from_dir(Path(page.__file__).parent, SOURCES)}
    with (LOCALES_DIR / language / "page.po").open("rb") as source:
        catalogue = read_po(source)
    translated = {entry.id: entry.string for entry in catalogue if entry.id}

    assert set(translated) == said
    for english, translation in translated.items():
        if isinstance(english, tuple):
            assert len(translation) == catalogue.num_plurals
            assert all(translation)
        else:
            assert translation
            assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translation))
