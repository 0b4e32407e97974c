"""Keeps users' text from being run or converted by a spreadsheet, and leaves all other text alone.

What is converted depends on the program and its language. This covers Excel, Google Sheets and
LibreOffice, with month names and truth values in the languages of the waiting page.
"""

import re
from functools import cache

from babel.dates import get_month_names

from waiting_room.i18n import LANGUAGES

# An apostrophe of the user's own would be taken for the mark, and dropped.
_FORMULA = re.compile(r"'|\s*[=+\-@]")
# Where lists are separated by semicolons, a spreadsheet also starts a cell after these.
_INNER_FORMULA = re.compile(r'(?<=[;\t\r\n])(?=(?:[^\S\t\r\n]|")*[=+\-@\uff1d\uff0b\uff0d\uff20])')
# Spreadsheets in East Asia read full-width characters as their ASCII twins.
_NARROW = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}

_WORDS = "true|false|wahr|falsch|verdadero|falso|vrai|faux|točno|netočno"
_ERRORS = r"#(?:n/a|name\?|(?:div/0|null|num|ref|value|spill|calc)!)"

_CURRENCY = r"r?\$|[¢-¥฿₠-₿]|usd|eur|gbp|chf|fr\.|kn|kr\.?|zł|kč|ft|lei"
_SIGNS = rf"(?: ?(?:[-+\u2212()%]|{_CURRENCY})){{0,3}}"
_DECIMAL = r"(?:\d+(?:[.,'\u2019]\d{3,}| \d{3}|,\d\d(?=,))*(?:[.,]\d*)?|[.,]\d+)"
_EXPONENT = r"(?: ?e ?[-+]? ?\d+[.,]?)?"
_PAIRED_BRACKETS = r"(?=[^()]*$|[^()]*\(.*\))"
_NUMBER = rf"{_PAIRED_BRACKETS}{_SIGNS} ?(?:{_DECIMAL}{_EXPONENT}|\d+ \d+ ?/ ?\d+){_SIGNS}"

_CLOCK = r"(?: ?:(?: ?\d+)?){1,3}(?: \d+)?(?:[.,]\d*)?[-+]?"
_HALF_DAY = r"(?: ?[ap]m| [ap])"
_TIME = rf"(?:\d+ )?{_DECIMAL}[-+]?(?:{_CLOCK}(?: ?[ap]m?)?|{_HALF_DAY})"

_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_OTHER_MONTH_NAMES = {"jän", "jänner", "mrz", "vlj"}


def _date_pattern() -> str:
    names = _OTHER_MONTH_NAMES | {
        name.rstrip(".")
        for language in LANGUAGES
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
        for name in get_month_names(width, context, language).values()
    }
    name, around = f"(?:{'|'.join(sorted(names))})", "[-+/., ]{0,3}"
    day, month, year = r"(?:[0-2]?\d|3[01])", "(?:0?[1-9]|1[0-2])", r"\d{1,5}"
    gap = "(?: ?[-/.,] ?| )"
    dates = (
        rf"{month}{gap}(?:{day}{gap})?{year}",
        rf"{day}{gap}{month}(?:{gap}{year})?",
        rf"{year}{gap}{month}(?:{gap}{day})?",
        rf"{name}{around}(?:{day}(?:{gap}|\./))?\d+",
        rf"\d+{around}{name}(?:{around}\d+)?",
        r"(?:\d+[年月日])+",
    )
    date = rf"[.,]?(?:{'|'.join(dates)})[-/.,]?"
    return rf"(?:{_WEEKDAY}\.?,? ?)?{date}(?: ?{_WEEKDAY})?(?:[ t]{_TIME}z?)?"


@cache
def _value() -> re.Pattern[str]:
    """Built at the first export, since it loads each language's calendar."""
    kinds = (_NUMBER, rf"\(?{_TIME}\)?", _date_pattern(), _WORDS, _ERRORS)
    return re.compile("|".join(kinds), re.IGNORECASE)


def as_text(value: str) -> str:
    """Puts an apostrophe before what would be run or converted."""
    guarded = _INNER_FORMULA.sub("'", value)
    if value.startswith("{"):
        return guarded
    narrow = value if value.isascii() else value.translate(_NARROW)
    if _FORMULA.match(narrow) or _value().fullmatch(" ".join(narrow.split())):
        return "'" + guarded
    return guarded
