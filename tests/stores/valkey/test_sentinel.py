"""Three Sentinels, TLS with client certificates, passwords, and instances in mixed roles."""

import asyncio

import pytest

from tests.stores.valkey.sale import CAPACITY, Sale, answered, instances_in
from tests.support.api import Api, body_of, eventually
from tests.support.deployment import Deployment
from tests.support.sentinel import NAME, SentinelGroup, crash_in_step, wait_for
from waiting_room.stores.valkey import ValkeyClient, ValkeyUnavailable

PASSWORD = "p@ss/w+rd #1"


@pytest.fixture(scope="module")
def group(new_folder, tls):
    with SentinelGroup(
        new_folder(), sentinels=3, down_after_ms=2000, password=PASSWORD, tls=tls
    ) as group:
        yield group


@pytest.fixture(scope="module")
def fleet(group, new_folder, postgres):
    deployment = Deployment(new_folder(), group.url, postgres.create_database())
    with instances_in(deployment, "api", "gateway,maintenance") as instances:
        yield deployment, *instances


@pytest.fixture
async def clients(fleet):
    deployment, front, back = fleet
    tenant = deployment.create_tenant()
    async with Api(front.url, tenant) as api, Api(back.url, tenant) as gateway:
        yield api, gateway


async def test_a_failover_during_a_sale_breaks_neither_the_cap_nor_the_order(group, clients):
    api, gateway = clients
    old = group.primary

    def crash():
        crash_in_step(old, group.replica)
        group.wait_for_successor(old)

    await Sale(await api.create_queue(capacity=CAPACITY), [api], [gateway]).run(crash)
    await asyncio.to_thread(group.rejoin, old)


async def test_what_the_promoted_replica_never_got_comes_back_from_history(group, clients):
    """The old primary goes on answering, so only the Sentinels can tell that it is replaced."""
    api, gateway = clients
    queue_id = await api.create_queue()
    gone, inside = await api.join(queue_id), await api.join(queue_id)
    replica = group.replica
    replica.ask("CONFIG", "SET", "masterauth", "wrong")
    replica.ask("CLIENT", "KILL", "TYPE", "master")
    await api.release(gone)
    inside = await api.poll(inside)
    line = [await api.join(queue_id) for _ in range(3)]
    await api.events(queue_id, at_least=8)

    async with gateway.socket(line[0]) as socket:
        await socket.until("state", position=1)
        old = await asyncio.to_thread(group.fail_over)
        await asyncio.to_thread(_wait_until_unused, old)
        body_of(await answered(api.access, inside))
        assert (await api.access(gone)).status_code == 410
        assert [(await api.poll(ticket))["position"] for ticket in line] == [1, 2, 3]
        await api.release(inside)
        await socket.until("admitted")


def _wait_until_unused(server):
    def is_unused():
        clients = server.ask("CLIENT LIST")
        return all(int(each["idle"]) > 1 for each in clients if each["cmd"].startswith("eval"))

    wait_for(is_unused, "every process to leave the old primary")


async def ping(url):
    client = ValkeyClient(url)
    try:
        return await client.command("PING")
    except ValkeyUnavailable as error:
        return error.cause
    finally:
        await client.close()


async def test_a_frozen_sentinel_holds_nobody_up(group):
    group.sentinels[0].freeze()
    try:

        async def answers():
            return await ping(group.url) is True

        await eventually(answers)
    finally:
        group.sentinels[0].thaw()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (f"/{NAME}?", "/other?", "No such master with that name"),
        ("sentinel_password=", "sentinel_password=x", "invalid username-password pair"),
        ("://:", "://:x", "invalid username-password pair"),
    ],
)
async def test_a_mistake_in_the_url_is_named(group, right, wrong, cause):
    said = await ping(group.url.replace(right, wrong))
    assert cause in said
    assert ("the Sentinel at 127.0.0.1" in said) == (right != "://:")
    assert "w+rd" not in said
