"""The page's colours, derived from a tenant's two so that every text stays readable (WCAG 2.2)."""

from functools import lru_cache

WHITE = "#ffffff"
BLACK = "#000000"
CHARCOAL = "#151922"
# More than the 4.5 that text needs on white, because it also stands on the tint.
INK_CONTRAST = 5.5
TEXT_CONTRAST = 4.5
SHAPE_CONTRAST = 3.0
FAINTEST_ACCENT_CONTRAST = 1.25


def contrast(one: str, other: str) -> float:
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)


@lru_cache(maxsize=1024)
def palette(primary: str, accent: str) -> dict[str, str]:
    """The style sheet's variables. `primary` is the backdrop; `accent` the bar and the buttons."""
    on_primary = _text_on(primary)
    # The backdrop's pattern moves away from the text's colour, so it can only add contrast.
    away = BLACK if on_primary == WHITE else WHITE
    # Darkening a light colour makes mud, so a light backdrop borrows its ink from elsewhere.
    ink = next(
        color for color in (primary, accent, CHARCOAL) if contrast(color, WHITE) >= SHAPE_CONTRAST
    )
    if contrast(accent, WHITE) < FAINTEST_ACCENT_CONTRAST:
        accent = ink
    return {
        "primary": primary,
        "primary-far": _mix(primary, away, 0.45),
        "stripe": _mix(primary, away, 0.12),
        "on-primary": on_primary,
        "accent": accent,
        "accent-edge": _darkened(accent, SHAPE_CONTRAST),
        "on-accent": _text_on(accent),
        "ink": _darkened(ink, INK_CONTRAST),
        "tint": _mix(primary, WHITE, 0.93),
    }


def _channels(color: str) -> bytes:
    return bytes.fromhex(color.removeprefix("#"))


def _luminance(color: str) -> float:
    red, green, blue = (
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in (channel / 255 for channel in _channels(color))
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _mix(color: str, other: str, share: float) -> str:
    pairs = zip(_channels(color), _channels(other), strict=True)
    return "#" + bytes(round(ours + (theirs - ours) * share) for ours, theirs in pairs).hex()


def _text_on(color: str) -> str:
    """Where white is too faint, black has a contrast of at least 21 / 4.5."""
    return WHITE if contrast(color, WHITE) >= TEXT_CONTRAST else BLACK


def _darkened(color: str, contrast_with_white: float) -> str:
    shades = (_mix(color, BLACK, step / 20) for step in range(21))
    return next(shade for shade in shades if contrast(shade, WHITE) >= contrast_with_white)
