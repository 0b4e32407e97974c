import asyncio
import socket
from contextlib import ExitStack

import uvicorn
import uvloop

from waiting_room.web.fast.server import Server

CROWD = 200


async def turns_to_accept_a_crowd(listener):
    server = Server(
        uvicorn.Config(lambda: None, interface="asgi3", lifespan="off", log_config=None)
    )
    serving = asyncio.create_task(server.serve([listener]))
    while not server.started:
        await asyncio.sleep(0.01)
    with ExitStack() as clients:
        for _ in range(CROWD):
            clients.enter_context(socket.create_connection(listener.getsockname()))
        turns = 0
        while len(server.server_state.connections) < CROWD:
            await asyncio.sleep(0)
            turns += 1
    server.should_exit = True
    await serving
    return turns


def test_a_busy_loop_accepts_many_connections_in_each_turn():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert uvloop.run(turns_to_accept_a_crowd(listener)) < CROWD / 10
