from random import Random

from websockets.frames import Frame, Opcode

from tests.support.mutations import mutate, split
from waiting_room.gateway.pooled_parsers import Parser, ParserPool
from waiting_room.gateway.short_frames import is_bare_pong


def conversation(random):
    def frame(opcode, most, fin=True):
        size = random.choice([0, 1, 20, 125, 126, 127, 2000, 4096])
        return Frame(opcode, random.randbytes(min(size, most)), fin).serialize(mask=True)

    # A length may be written in more bytes than it needs.
    padded = b"\x81\xfe\x00\x02" + bytes(4) + b"{}"
    sent = b""
    for _ in range(random.randrange(1, 6)):
        ping = frame(Opcode.PING, 125)
        fragments = frame(Opcode.TEXT, 2000, False) + ping + frame(Opcode.CONT, 4096)
        close = Frame(Opcode.CLOSE, b"\x03\xe8").serialize(mask=True)
        sent += random.choice([*[frame(Opcode.TEXT, 4096), ping, fragments] * 4, padded, close])
    return split(random, mutate(random, sent) if random.random() < 0.2 else sent)


def test_sockets_that_share_parsers_hear_what_they_would_with_their_own(rounds, monkeypatch):
    random, pool, returned = Random(1), ParserPool(), 0
    monkeypatch.setattr("secrets.token_bytes", random.randbytes)  # the frames' masks
    for _ in range(400 * rounds):
        sockets = [{"own": Parser(), "held": None, "reads": conversation(random)} for _ in range(5)]
        while talking := [each for each in sockets if each["reads"] and each["own"].is_open]:
            socket = random.choice(talking)
            data, borrowed = socket["reads"].pop(0), socket["held"] or pool.borrow()
            assert borrowed.feed(data) == socket["own"].feed(data)
            assert borrowed.is_open == socket["own"].is_open
            socket["held"] = pool.give_back(borrowed)
            returned += socket["held"] is None
    assert returned > 500 * rounds


def test_a_bare_pong_is_one_that_a_parser_would_have_nothing_to_say_to(rounds):
    random, bare = Random(1), 0
    for _ in range(2000 * rounds):
        pong = b"\x8a\x80" + random.randbytes(4)
        data = mutate(random, pong) if random.random() < 0.8 else pong
        if is_bare_pong(data):
            parser = Parser()
            assert parser.feed(data) == (1, [], b"")
            assert parser.is_empty
            bare += 1
    assert bare > 300 * rounds
