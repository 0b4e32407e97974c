"""Tokens, ids, cursors and packed tickets."""

import os
from contextlib import suppress
from random import Random

import jwt
import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.mutations import mutate
from waiting_room.capacity.codec import FIELDS, expand_constants, pack_ticket, unpack_ticket
from waiting_room.capacity.scripts import LUA
from waiting_room.errors import InvalidCredentials, InvalidRequest
from waiting_room.model import ids
from waiting_room.model.ticket import Ticket
from waiting_room.stores.valkey import ValkeyClient
from waiting_room.tokens import Tokens
from waiting_room.tokens.fast_hs256 import FastHs256
from waiting_room.tokens.keyring import Keyring
from waiting_room.web.paging import PageQuery

thorough = settings(max_examples=200 * int(os.environ.get("FUZZ_ROUNDS", 1)))
KEY = bytes(range(32))
TEXT = st.text(min_size=1)
NUMBER = st.integers(1, 2**53 - 1)


@thorough
@given(st.dictionaries(st.sampled_from(["usr", "tid", "at"]), st.text() | NUMBER))
def test_fast_signing_agrees_with_pyjwt(claims):
    fast = FastHs256("kid", KEY)
    ours, theirs = fast.sign(claims), jwt.encode(claims, KEY, headers={"kid": "kid"})
    assert jwt.decode(ours, KEY, algorithms=["HS256"]) == fast.read(theirs.encode()) == claims
    # PyJWT escapes what is not ASCII, and we write it as it is.
    if "\\u" not in jwt.utils.base64url_decode(theirs.split(".")[1]).decode():
        assert ours == theirs


def test_a_damaged_token_is_refused_or_means_the_same(rounds):
    random, tokens = Random(2), Tokens(Keyring("s" * 32))
    ticket = Ticket("t" + "0" * 32, joined_at_ms=4 * 10**12, place=5, subject="Željko")
    for token in tokens.ticket_token("n1", ticket), tokens.session_token("n1", ticket):
        claims = tokens.verify(token.encode())
        for _ in range(3000 * rounds):
            damaged = mutate(random, token.encode())
            with suppress(InvalidCredentials):
                assert tokens.verify(damaged) == claims
                assert tokens._decode(damaged)["sub"] == ticket.id


@thorough
@given(st.from_regex(ids.TICKET_ID, fullmatch=True))
def test_a_ticket_id_is_a_queue_id_and_a_member(ticket_id):
    queue_id, member = ids.queue_id_of(ticket_id), ids.member_of(ticket_id)
    assert ids.QUEUE_ID.fullmatch(queue_id)
    assert len(member.encode()) == ids.MEMBER_LENGTH
    assert ids.ticket_id_of(queue_id, member) == ticket_id


@thorough
@given(st.integers(0, 2**60 - 1), st.randoms(use_true_random=False))
def test_a_cursor_comes_back_as_it_went_or_is_refused(number, random):
    _, cursor = PageQuery(limit=1).split([number, 0], int)
    assert PageQuery(cursor=cursor).after == number
    damaged = mutate(random, cursor.encode()).decode("latin-1")
    with suppress(InvalidRequest):
        assert 0 <= PageQuery(cursor=damaged).after < 2**63


VALUES = {int: NUMBER, str: TEXT, bool: st.just(True), float: st.floats(0.5, 1e9)}
UNSET_OR_VALUE = {
    name: st.none() | VALUES[field.kind]
    for name, field in zip(Ticket._fields[1:], FIELDS, strict=True)
    if field.default is None and name != "devices"
}
TICKETS = st.builds(
    Ticket,
    id=st.just("t"),
    joined_at_ms=NUMBER,
    place=NUMBER,
    devices=st.none() | st.lists(st.lists(TEXT, min_size=2, max_size=3), min_size=1),
    status=st.sampled_from(["waiting", "admitted", "cancelled"]),
    **UNSET_OR_VALUE,
)


@pytest.mark.parametrize("later_fields", [[], [7, "added by a later release"]])
async def test_a_ticket_packed_by_python_and_again_by_lua_is_the_same(deployment, later_fields):
    tickets = []
    thorough(given(TICKETS)(lambda ticket: tickets.append(ticket)))()
    script = expand_constants((LUA / "includes" / "ticket.lua").read_text()) + (
        "return cmsgpack.pack(fields_of(ticket_of('m', cmsgpack.unpack(ARGV[1]))))"
    )
    valkey = ValkeyClient(deployment.environment["valkey_url"])
    for ticket in tickets:
        packed = msgpack.packb(pack_ticket(ticket) + later_fields)
        fields = msgpack.unpackb(await valkey.command("EVAL", script, 0, packed))
        assert unpack_ticket("t", fields) == ticket
        assert fields[len(Ticket._fields) - 1 :] == later_fields
    await valkey.close()
