"""The protected site: it checks each shopper's session, and gives the slot back at the end."""

import asyncio
import os
import random
import time

import orjson

from bench.big_run.generator import Generator, Observations, Plan
from bench.harness.client import HOST, REPLY_SECONDS, RETRY_SECONDS, request_bytes
from bench.harness.report import BenchError


class Site(Generator):
    def __init__(self, plan: Plan) -> None:
        # One for each shopper at most, so that no check waits for another.
        super().__init__(plan, connections=plan.capacity)
        self._chance = random.Random(0)
        # Linux shares the cores out by session first. In one with nine workers and eight crowds,
        # this process waits its turn behind them all, and that wait counts as the server's.
        os.setsid()

    async def open(self) -> int:
        """The port where shoppers arrive, each as a line: [session token, when they leave]."""
        self._server = await asyncio.start_server(self._welcome, HOST, 0)
        return int(self._server.sockets[0].getsockname()[1])

    async def finish(self) -> Observations:
        self._server.close()
        return await super().finish()

    async def _welcome(self, door: asyncio.StreamReader, _: asyncio.StreamWriter) -> None:
        async for line in door:
            self._start(self._serve(*orjson.loads(line)))

    async def _serve(self, token: str, leaves_at: float) -> None:
        path, interval = f"/access?queueId={self._plan.queue_id}", self._plan.access_every_seconds
        due = time.time() + self._chance.uniform(0, interval)
        check = request_bytes("GET", path, token)
        # One deadline for the visit, since a timer for each check adds to the generator's share.
        async with asyncio.timeout(leaves_at - time.time() + REPLY_SECONDS):
            while due < leaves_at:
                await asyncio.sleep(due - time.time())
                await self._check(check)
                # From when it was due, so this process's own delays count against the server.
                self._seen.accesses.append((due, time.time() - due))
                due += interval
        await asyncio.sleep(leaves_at - time.time())
        await self._request("DELETE", "/access", token)

    async def _check(self, request: bytes) -> None:
        """Tries again as `_request` does, and likewise ends the run on a wrong reply."""
        while True:
            try:
                reply = await self._client.exchange(request)
            except OSError:
                await self._note_failure()
                continue
            if reply.status == 200:
                return
            if reply.status != 503:
                raise BenchError(f"GET /access answered {reply.status}: {reply.body.decode()}")
            await asyncio.sleep(RETRY_SECONDS)
