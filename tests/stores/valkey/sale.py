"""A sale that something interrupts, with fans who retry a 503 and nothing else."""

import asyncio
from contextlib import ExitStack, contextmanager, suppress

from websockets.exceptions import ConnectionClosed

from tests.support.api import bearer, body_of, eventually

CAPACITY, CROWD, AT_ONCE = 3, 36, 12
SALE_SECONDS = 120


@contextmanager
def instances_in(deployment, *role_lists):
    """They start at the same moment."""
    instances = [deployment.instance(role=roles) for roles in role_lists]
    with ExitStack() as stack:
        for instance in instances:
            instance.launch()
            stack.push(instance)
        for instance in instances:
            instance.wait_until_serving()
        yield instances
    for instance in instances:
        assert "Traceback" not in instance.log, instance.log


async def answered(request, *arguments, **options):
    async def attempt():
        reply = await request(*arguments, **options)
        return reply.status_code != 503 and reply

    return await eventually(attempt, SALE_SECONDS)


class Sale:
    def __init__(self, queue_id, apis, gateways):
        self.queue_id, self.apis, self.gateways = queue_id, apis, gateways
        self.joined, self.inside, self.served, self.most_inside = {}, set(), 0, 0
        self._at_once = asyncio.Semaphore(AT_ONCE)
        self._interrupted = asyncio.Event()

    async def run(self, interruption):
        """`interruption` runs in a thread, with people waiting, inside and yet to come."""
        async with asyncio.timeout(SALE_SECONDS), asyncio.TaskGroup() as group:
            for number in range(CROWD):
                group.create_task(self._visit(number))
            await eventually(lambda: self.served >= CAPACITY)
            assert len(self.joined) < CROWD
            await asyncio.to_thread(interruption)
            self._interrupted.set()
        await self._check_history()

    async def _visit(self, number):
        api = self.apis[number % len(self.apis)]
        async with self._at_once:
            path, body = f"/queues/{self.queue_id}/tickets", {"subject": f"fan-{number}"}
            ticket = body_of(await answered(api.post, path, json=body), 200, 201)
            self.joined[ticket["id"]] = number
            admitted = await self._wait(self.gateways[number % len(self.gateways)], ticket)
            self.inside.add(number)
            self.most_inside = max(self.most_inside, len(self.inside))
            # Later fans stay inside until the interruption is over, however long it takes.
            lingers = self.served >= CROWD // 2
            while True:
                assert body_of(await answered(api.access, admitted))["ticketId"] == ticket["id"]
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._interrupted.wait(), 0.3)
                if not lingers or self._interrupted.is_set():
                    break
            self.inside.remove(number)
            session = bearer(admitted["sessionToken"])
            assert (await answered(api.delete, "/access", headers=session)).status_code == 204
            self.served += 1

    async def _wait(self, gateway, ticket):
        while True:
            try:
                async with gateway.socket(ticket) as socket:
                    while (message := await socket.receive()).get("status") != "admitted":
                        assert message.get("status", "waiting") == "waiting", message
                    return message
            except ConnectionClosed as closed:
                assert closed.rcvd.code == 1013
                await asyncio.sleep(0.2)

    async def _check_history(self):
        events = await self.apis[0].events(self.queue_id, at_least=3 * CROWD, limit=1000)
        order = {"ticket.joined": [], "ticket.admitted": [], "ticket.completed": []}
        for event in events:
            order[event["type"]].append(event["data"]["ticketId"])
            assert len(order["ticket.admitted"]) - len(order["ticket.completed"]) <= CAPACITY
        assert order["ticket.admitted"] == order["ticket.joined"]
        assert sorted(order["ticket.completed"]) == sorted(self.joined)
        assert (len(self.joined), self.most_inside) == (CROWD, CAPACITY)
