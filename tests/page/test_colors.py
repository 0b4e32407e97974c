from hypothesis import given, settings
from hypothesis import strategies as st

from waiting_room.page.colors import WHITE, contrast, palette

colors = st.binary(min_size=3, max_size=3).map(lambda rgb: f"#{rgb.hex()}")


def test_contrast_agrees_with_published_figures():
    assert round(contrast("#000000", WHITE), 2) == 21
    assert round(contrast(WHITE, "#767676"), 2) == 4.54


@settings(derandomize=True, max_examples=400, deadline=None)
@given(colors, colors)
def test_every_text_is_readable_whatever_the_tenant_chooses(primary, accent):
    """axe cannot judge text on a gradient, so the backdrop's shades are checked here."""
    shades = palette(primary, accent)
    for backdrop in ("primary", "primary-far", "stripe"):
        assert contrast(shades["on-primary"], shades[backdrop]) >= 4.5
    assert contrast(shades["on-accent"], shades["accent"]) >= 4.5
    assert contrast(shades["ink"], shades["tint"]) >= 4.5
    assert contrast(shades["accent-edge"], WHITE) >= 3


def test_colours_that_work_are_used_as_given():
    shades = palette("#0b3d91", "#f5b700")
    assert (shades["primary"], shades["ink"], shades["accent"]) == ("#0b3d91", "#0b3d91", "#f5b700")
