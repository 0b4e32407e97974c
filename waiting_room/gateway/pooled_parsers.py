"""Frame parsers that sockets borrow, instead of keeping one each.

A parser weighs more than the rest of an idle socket together, and almost every socket is idle. One
goes back to the pool only when it holds nothing: every byte fed is accounted for by a parsed frame,
and no fragmented message is under way. websockets does all the framing.
"""

from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import Protocol, Side, State

LARGEST_MESSAGE_BYTES = 4096
POOL_SIZE = 8
MASK_BYTES = 4


def _size_on_wire(frame: Frame) -> int:
    return (2 if len(frame.data) < 126 else 4) + MASK_BYTES + len(frame.data)


class Parser:
    __slots__ = ("_fragments", "_unaccounted", "protocol")

    def __init__(self) -> None:
        self.protocol = Protocol(Side.SERVER, state=State.OPEN, max_size=LARGEST_MESSAGE_BYTES)
        self._unaccounted = 0
        self._fragments: list[bytes] = []

    def feed(self, data: bytes) -> tuple[int, list[bytes], bytes]:
        """Returns the number of frames, the whole messages, and the bytes to send in answer."""
        self._unaccounted += len(data)
        self.protocol.receive_data(data)
        frames = self.protocol.events_received()
        messages = []
        for frame in frames:
            assert isinstance(frame, Frame)
            self._unaccounted -= _size_on_wire(frame)
            if frame.opcode in DATA_OPCODES:
                self._fragments.append(bytes(frame.data))
                if frame.fin:
                    messages.append(b"".join(self._fragments))
                    self._fragments.clear()
        return len(frames), messages, b"".join(self.protocol.data_to_send())

    @property
    def is_open(self) -> bool:
        return self.protocol.state is State.OPEN

    @property
    def is_empty(self) -> bool:
        return self._unaccounted == 0 and not self._fragments and self.is_open


class ParserPool:
    def __init__(self) -> None:
        self._idle: list[Parser] = []

    def borrow(self) -> Parser:
        return self._idle.pop() if self._idle else Parser()

    def give_back(self, parser: Parser) -> Parser | None:
        """Returns the parser if the socket must keep it."""
        if not parser.is_empty:
            return parser
        if len(self._idle) < POOL_SIZE:
            self._idle.append(parser)
        return None
