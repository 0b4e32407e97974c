"""Runs a `waiting-room` command until standard input closes, as it does however the parent ends."""

import os
import signal
import threading

from waiting_room_admin.cli import main


def _stop_at_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    main()
