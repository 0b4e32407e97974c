"""The embedded Valkey."""

import socket
from pathlib import Path

from waiting_room.stores.embedded.folder import write_private
from waiting_room.stores.embedded.programs import find_valkey
from waiting_room.stores.embedded.server import HOST, Server

CONFIGURATION = """\
bind {host}
port {port}
requirepass "{password}"
dir ./
appendonly yes
appendfsync everysec
save ""
maxmemory-policy noeviction
"""


class Valkey(Server):
    name = "Valkey"
    failure_words = (" # ",)

    @classmethod
    def find_program(cls, folder: Path) -> Path:
        return find_valkey()

    @property
    def url(self) -> str:
        credentials = f":{self.password}@" if self.password else ""
        return f"valkey://{credentials}{HOST}:{self.port}/0"

    def prepare(self) -> list[str]:
        self.data.mkdir(mode=0o700, exist_ok=True)
        # A file, because every user of the machine can read a command line.
        file = self.folder / "valkey.conf"
        write_private(file, CONFIGURATION.format(host=HOST, port=self.port, password=self.password))
        return [str(self.program), str(file)]

    def is_ready(self) -> bool:
        """While it loads its data, Valkey listens but answers LOADING."""
        try:
            with (
                socket.create_connection((HOST, self.port), timeout=2) as connection,
                connection.makefile("rb") as replies,
            ):
                if self.password:
                    connection.sendall(f"AUTH {self.password}\r\n".encode())
                    if replies.readline() != b"+OK\r\n":
                        return False
                connection.sendall(b"PING\r\n")
                return replies.readline().startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False
