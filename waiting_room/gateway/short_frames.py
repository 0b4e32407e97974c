"""The two frames that are nearly all of a line's traffic: a position, and the answer to a ping.

websockets takes nine times as long to write one, and needs a parser for the other.
"""

from websockets.frames import Frame, Opcode

LONGEST_SHORT_BYTES = 125


def text_frame(message: bytes) -> bytes:
    if len(message) <= LONGEST_SHORT_BYTES:
        return b"\x81%c%b" % (len(message), message)
    return Frame(Opcode.TEXT, message).serialize(mask=False)


def is_bare_pong(data: bytes) -> bool:
    """Two bytes of head, and a mask."""
    return len(data) == 6 and data.startswith(b"\x8a\x80")
