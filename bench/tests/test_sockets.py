"""The benchmarks' socket client has a short way to read positions, which must change nothing."""

from random import Random
from unittest.mock import Mock

from websockets.frames import Frame, Opcode

from bench.harness.sockets import TicketSocket
from tests.support.mutations import split

PING = Frame(Opcode.PING, b"").serialize(mask=False)


def text(message):
    return Frame(Opcode.TEXT, message.encode()).serialize(mask=False)


async def outcome(reads, *, trace):
    """A socket that keeps a trace never takes the short way."""
    socket, transport, positions = TicketSocket(trace), Mock(is_closing=lambda: False), []
    socket.connection_made(transport)
    socket.data_received(b"HTTP/1.1 101 \r\n\r\n" + text('{"status":"waiting","position":9}'))
    for data in reads:
        socket.data_received(data)
        positions.append(socket.position)
    socket.data_received(text('{"status":"admitted"}'))
    return positions, transport.write.call_args_list, await socket.receive(), await socket.receive()


async def test_the_short_way_reads_what_the_plain_way_does():
    random = Random(1)
    for _ in range(300):
        moves = [text(f'{{"type":"position_changed","position":{n}}}') for n in range(8, 0, -1)]
        writes = [random.choice([move, move + PING, PING, move + move]) for move in moves]
        reads = random.choice([writes, split(random, b"".join(writes))])
        assert await outcome(reads, trace=None) == await outcome(reads, trace=[])
