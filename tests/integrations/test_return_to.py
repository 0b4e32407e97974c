import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AnyUrl

from waiting_room.errors import InvalidRequest
from waiting_room.model.origins import origin_of
from waiting_room.model.return_to import checked_return_to

ALLOWED = ["https://shop.example", "http://localhost:3000", "http://[::1]:8000", "app://shop"]


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ("https://shop.example", "https://shop.example/"),
        (" HTTPS://Shop.Example:443/Pay?A=1#Top\n", "https://shop.example/Pay?A=1#Top"),
        ("https://shop.example?a=%2F&b[]=1", "https://shop.example/?a=%2F&b[]=1"),
        ("https://shop.example/š x", "https://shop.example/%C5%A1%20x"),
        ('https://shop.example/"><b>\\', "https://shop.example/%22%3E%3Cb%3E%5C"),
        ("http://localhost:3000//a@b", "http://localhost:3000//a@b"),
        ("http://[::1]:8000/", "http://[::1]:8000/"),
    ],
)
def test_an_address_on_an_allowed_origin_is_kept(given_as, expected):
    assert checked_return_to(given_as, ALLOWED) == expected


@pytest.mark.parametrize(
    "return_to",
    [
        "",
        "/checkout",
        "//shop.example/",
        "http://shop.example/",
        "https://shop.example:8443/",
        "https://shop.example./",
        "https://shop.example.evil.example/",
        "https://evilshop.example/",
        "https://shop.example@evil.example/",
        "https://shop.example:443@evil.example/",
        "https://evil.example\\@shop.example/",
        "https://shop.example\\.evil.example/",
        "https://shop.example\t.evil.example/",
        "https://evil.example#@shop.example/",
        "https://evil.example/https://shop.example",
        "https://shop.example%2f.evil.example/",
        "https://ſhop.example/",
        "https://shop.example/\r\nSet-Cookie: a=b",
        "https://shop.example/\ud800",
        "https:/shop.example/",
        "javascript://shop.example/%0aalert(1)",
        "app://shop/",
        "https://shop.example/" + "a" * 8192,
    ],
    ids=lambda text: ascii(text[:50]),
)
def test_any_other_is_refused(return_to):
    with pytest.raises(InvalidRequest, match="returnTo"):
        checked_return_to(return_to, ALLOWED)


PIECES = ["shop.example", "evil.example", ":443", "%2f", "。", *"/\\@:#?. \t"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["https://", "https://shop.example"]), st.lists(st.sampled_from(PIECES)))
def test_a_browsers_parser_agrees_on_whatever_is_kept(start, pieces):
    try:
        kept = checked_return_to(start + "".join(pieces), ALLOWED)
    except InvalidRequest:
        return
    # Pydantic parses by the WHATWG standard, as browsers do.
    assert origin_of(AnyUrl(kept)) == "https://shop.example"
