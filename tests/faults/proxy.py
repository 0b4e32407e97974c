"""A loopback TCP proxy that can cut, delay and lose what passes through it."""

import asyncio
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.stores import free_port

HOST = "127.0.0.1"


def _bulk(port):
    return b"$%d\r\n%d\r\n" % (len(str(port)), port)


class Proxy:
    """Stands before the store at `url`. It has its own thread, since tests block theirs."""

    def __init__(self, url, announced=()):
        """Replies that name the port behind one of the `announced` proxies name its own instead."""
        self._target_port = urlsplit(url).port
        self._port = free_port()
        self.url = url.replace(f"{HOST}:{self._target_port}", f"{HOST}:{self._port}")
        self._rewrites = [(_bulk(other._target_port), _bulk(other._port)) for other in announced]
        self._links = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.mend()

    def __enter__(self):
        self._thread.start()
        self._server = self._call(asyncio.start_server(self._link, HOST, self._port))
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        self._call(asyncio.sleep(0.02))  # for connections that were being accepted, or are closing
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self):
        """Drops every connection, and each new one until mended."""
        self._is_cut = True
        self.drop_connections()

    def lead_to(self, port):
        """As a name or a virtual address that moves: open connections stay where they are."""
        self._target_port = port

    def drop_connections(self):
        self._call(self._drop_links())

    def delay(self, seconds):
        self._delay_seconds = seconds

    def lose_replies(self, to=b""):
        """A request that holds these bytes reaches the store, and no reply to it comes back."""
        self._lost_request = to

    def hold(self, *parts):
        """A request that holds all these goes no further until mended. Sets `is_holding`."""
        self._held_parts = parts

    def mend(self):
        self._is_cut = self.is_holding = False
        self._delay_seconds = 0
        self._lost_request = self._held_parts = None

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _drop_links(self):
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def _link(self, from_client, to_client):
        self._links.add(asyncio.current_task())
        writers = [to_client]
        try:
            with suppress(OSError, ExceptionGroup, asyncio.CancelledError):
                if not self._is_cut:
                    from_store, to_store = await asyncio.open_connection(HOST, self._target_port)
                    writers.append(to_store)
                    is_mute = asyncio.Event()
                    async with asyncio.TaskGroup() as pumps:
                        pumps.create_task(self._pass_requests(from_client, to_store, is_mute))
                        pumps.create_task(self._pass_replies(from_store, to_client, is_mute))
        finally:
            for writer in writers:
                writer.close()
            self._links.discard(asyncio.current_task())

    async def _pass_requests(self, reader, writer, is_mute):
        while data := await reader.read(1 << 18):
            while (parts := self._held_parts) and all(part in data for part in parts):
                self.is_holding = True
                await asyncio.sleep(0.02)
            if (lost := self._lost_request) is not None and lost in data:
                is_mute.set()
            await asyncio.sleep(self._delay_seconds)
            writer.write(data)
            await writer.drain()
        raise ConnectionError

    async def _pass_replies(self, reader, writer, is_mute):
        while data := await reader.read(1 << 18):
            for real, announced in self._rewrites:
                data = data.replace(real, announced)
            if not is_mute.is_set():
                writer.write(data)
                await writer.drain()
        raise ConnectionError
