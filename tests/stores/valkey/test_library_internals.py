"""These fail when a new valkey-py moves a private name that we use."""

import asyncio
import ssl

from valkey.asyncio import Connection

from tests.support.sentinel import Member
from waiting_room.stores.valkey.library_internals import BareConnection


def test_the_library_takes_our_tls_context():
    tls = ssl.create_default_context()
    arguments = BareConnection(tls, host="127.0.0.1", port=1)._connection_arguments()
    assert arguments == {"host": "127.0.0.1", "port": 1, "ssl": tls}
    assert "_connection_arguments" in Connection._connect.__code__.co_names


async def test_messages_are_read_together_and_a_hang_up_is_seen(tmp_path):
    with Member(tmp_path, password="pw") as server:
        connection = BareConnection(None, host="127.0.0.1", port=server.port, password="pw")
        await connection.connect()
        connection.send("SUBSCRIBE", "a", "b")
        assert await connection.read_messages(30) == [
            [b"subscribe", b"a", 1],
            [b"subscribe", b"b", 2],
        ]
        assert await connection.read_messages(0.01) == []
        assert connection.is_open
        assert server.ask("CLIENT", "KILL", "TYPE", "pubsub") == 1
        async with asyncio.timeout(30):
            while connection.is_open:
                await asyncio.sleep(0.01)
        await connection.disconnect(nowait=True)
