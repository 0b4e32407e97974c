from websockets.frames import Frame, Opcode

from waiting_room.gateway.short_frames import text_frame


def test_a_text_frame_of_any_length_is_what_websockets_writes():
    for length in [*range(300), 65_535, 65_536]:
        message = (b"%b" * length)[:length]
        assert text_frame(message) == Frame(Opcode.TEXT, message).serialize(mask=False)
