"""The two frames that are nearly all of a line's traffic: a message, and the answer to a ping.

They save 11% of the CPU of telling a socket its position: `bench.fast_paths --parts moves`.
"""

from websockets.frames import Frame, Opcode

MAX_SHORT_BYTES = 125
MAX_MEDIUM_BYTES = 65_535


def text_frame(message: bytes) -> bytes:
    if len(message) <= MAX_SHORT_BYTES:
        return b"\x81%c%b" % (len(message), message)
    if len(message) <= MAX_MEDIUM_BYTES:
        return b"\x81\x7e%b%b" % (len(message).to_bytes(2), message)
    return Frame(Opcode.TEXT, message).serialize(mask=False)


def is_bare_pong(data: bytes) -> bool:
    """Two bytes of head, and a mask."""
    return len(data) == 6 and data.startswith(b"\x8a\x80")
