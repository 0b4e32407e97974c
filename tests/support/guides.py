"""Reads the manual, so that tests can run its examples and check its tables."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent.parent / "docs"
# Code blocks are matched too, so that a comment in one is not taken for a heading.
_HEADING_OR_CODE = re.compile(r"^```.*?^```|^(#+) ([^\n]*)", re.DOTALL | re.MULTILINE)


def sections(text):
    """The text under each heading, subsections included, by the heading's anchor."""
    headings = [found for found in _HEADING_OR_CODE.finditer(text) if found[1]]
    by_anchor = {}
    for index, heading in enumerate(headings):
        ends = (each.start() for each in headings[index + 1 :] if len(each[1]) <= len(heading[1]))
        anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
        by_anchor.setdefault(anchor, text[heading.end() : next(ends, None)])
    return by_anchor


def text_of(link):
    """A page, such as `api.md`, or one of its sections, such as `api.md#errors`."""
    page, _, anchor = link.partition("#")
    text = (DOCS / page).read_text()
    return sections(text)[anchor] if anchor else text


def code_blocks(link, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(link), re.DOTALL | re.MULTILINE)
