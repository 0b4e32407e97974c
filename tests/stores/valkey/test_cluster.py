"""A cluster with TLS and a password, shared by instances in mixed roles."""

import json
from itertools import chain

import pytest

from tests.stores.embedded.users import ask_postgres
from tests.stores.valkey.cluster import ValkeyCluster, slot_of
from tests.stores.valkey.sale import CAPACITY, Sale, answered, instances_in
from tests.support.api import Api
from tests.support.commands import json_of, refusal_of, run_command
from tests.support.deployment import Deployment
from tests.support.sentinel import crash_in_step, url_of, wait_for
from waiting_room.capacity.scripts import queue_keys
from waiting_room.stores.valkey import ValkeyClient

ROLES = "api,maintenance", "gateway,dispatchers", "api,gateway,maintenance"


@pytest.fixture(scope="module")
def cluster(new_folder, tls):
    with ValkeyCluster(new_folder(), password="p@ss/w+rd #1", tls=tls) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def deployment(cluster, new_folder, postgres):
    return Deployment(new_folder(), cluster.url, postgres.create_database())


@pytest.fixture(scope="module")
def instances(deployment):
    """All three find the database empty, and migrate it at once."""
    with instances_in(deployment, *ROLES) as instances:
        yield instances


@pytest.fixture
async def clients(instances, tenant):
    first, second, third = (Api(instance.url, tenant) for instance in instances)
    async with first, second, third:
        yield [first, third], [second, third]


async def sale_on(node, cluster, clients):
    apis, gateways = clients
    while True:
        queue_id = await apis[0].create_queue(capacity=CAPACITY)
        if cluster.owner(slot_of(queue_id)) is node:
            return Sale(queue_id, apis, gateways)


async def test_queues_spread_over_the_nodes_and_each_stays_on_one(cluster, clients):
    for node in cluster.primaries:
        sale = await sale_on(node, cluster, clients)
        for api in sale.apis:
            await api.join(sale.queue_id)
        assert node.ask("EXISTS", *queue_keys(sale.queue_id)) >= 3


async def test_a_slot_moved_key_by_key_during_a_sale(cluster, clients):
    sale = await sale_on(cluster.nodes[0], cluster, clients)
    slot, target = slot_of(sale.queue_id), cluster.nodes[1]

    def move():
        cluster.begin_move(slot, target)
        assert cluster.move_keys(slot, target, 2) == 2
        wait_for(
            lambda: "errorstat_TRYAGAIN" in cluster.nodes[0].ask("INFO", "errorstats"), "a try"
        )
        cluster.move_keys(slot, target, 100)
        wait_for(lambda: "errorstat_TRYAGAIN" in target.ask("INFO", "errorstats"), "a try")
        cluster.finish_move(slot, target)

    await sale.run(move)


async def test_a_slot_moved_atomically_during_a_sale(cluster, clients):
    sale = await sale_on(cluster.nodes[1], cluster, clients)
    await sale.run(lambda: cluster.move_at_once(slot_of(sale.queue_id), cluster.nodes[2]))


async def test_a_single_key_is_followed_while_its_slot_moves(cluster):
    client, slot = ValkeyClient(cluster.url), slot_of("counter")
    target = cluster.other_than(cluster.owner(slot))
    counts = [await client.command("INCR", "counter")]
    cluster.begin_move(slot, target)
    cluster.move_keys(slot, target, 100)
    counts.append(await client.command("INCR", "counter"))
    cluster.finish_move(slot, target)
    counts.append(await client.command("INCR", "counter"))
    await client.close()
    assert counts == [1, 2, 3]


def test_commands_work_on_a_cluster_and_the_plain_scheme_is_corrected(cluster, deployment, tenant):
    findings = json.loads(run_command(deployment, "doctor", "--json").stdout)
    checks = {each["check"]: each["status"] for each in findings}
    assert checks["Valkey"] == checks["Valkey persistence"] == "ok"
    queue = json_of(deployment, "queue:create", tenant.id, "--name=Final", "--capacity=1")
    # Nobody uses the queue after its move, so the backup is the first to need it restored.
    slot = slot_of(queue["id"])
    target = cluster.other_than(cluster.owner(slot))
    cluster.begin_move(slot, target)
    cluster.finish_move(slot, target)
    queues = ask_postgres(deployment.environment["database_url"], "SELECT count(*) FROM queues")
    assert json_of(deployment, "backup", deployment.folder / "backup.zip")["queues"] == queues
    assert json_of(deployment, "tenant:delete", tenant.id, "--yes")["deleted"]

    plain = url_of("", [cluster.replica], password=cluster.password, tls=cluster.replica.tls)
    assert "needs valkey+cluster://" in refusal_of(deployment, "tenant:list", valkey_url=plain)


def test_a_policy_that_evicts_is_found_on_any_primary(cluster, deployment):
    for node in cluster.primaries:
        node.ask("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
        try:
            line = refusal_of(deployment, "tenant:list")
            findings = json.loads(run_command(deployment, "doctor", "--json").stdout)
        finally:
            node.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")
        assert f":{node.port} may evict keys" in line
        failed = [each["found"] for each in findings if each["check"] == "Valkey eviction"]
        assert f"127.0.0.1:{node.port}: maxmemory-policy volatile-lru" in failed


async def test_a_failover_of_the_only_node_in_the_url_during_a_sale(cluster, clients):
    """Last, since that node stays down."""
    old = cluster.nodes[0]
    # The guard may still be refusing the policy that the last test set.
    for api in chain(*clients):
        await answered(api.get, "/readyz")
    sale = await sale_on(old, cluster, clients)

    def crash():
        crash_in_step(old, cluster.replica)
        wait_for(lambda: cluster.owner(slot_of(sale.queue_id)) is cluster.replica, "a failover")

    await sale.run(crash)
