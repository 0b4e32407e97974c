"""What is behind a store's address changes while the service runs."""

import asyncio
import secrets
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.faults.proxy import HOST, Proxy
from tests.faults.rig import ForgetfulValkey, answered, positions
from tests.support.api import Api, body_of, eventually
from tests.support.commands import json_of
from tests.support.deployment import Deployment
from tests.support.inspecting import sql
from tests.support.sentinel import wait_for
from tests.support.stores import PostgresServer
from waiting_room.stores.embedded.postgres_server import run_tool
from waiting_room.stores.embedded.privileges import hand_over
from waiting_room.stores.valkey import BINDING_KEY
from waiting_room.tokens.keyring import Keyring

LISTENERS = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%' OR query = 'SELECT 1'"


@pytest.fixture(scope="module")
def rig(new_folder):
    """Each store is behind an address that can be led elsewhere."""
    with ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer(new_folder()))
        valkey = stack.enter_context(ForgetfulValkey(new_folder()))
        to_valkey = stack.enter_context(Proxy(valkey.url))
        to_postgres = stack.enter_context(Proxy(postgres.url))
        deployment = Deployment(new_folder(), to_valkey.url, to_postgres.url)
        instance = stack.enter_context(deployment.instance())
        yield SimpleNamespace(**locals())
    assert "Traceback" not in instance.log, instance.log


@pytest.fixture
async def api(rig):
    async with Api(rig.instance.url, rig.deployment.create_tenant()) as client:
        yield client


async def until_readiness(api, status):
    async def has_it():
        return (await api.get("/readyz")).status_code == status

    await eventually(has_it)


async def join(api, queue_id):
    return body_of(await answered(lambda: api.post(f"/queues/{queue_id}/tickets")), 201)


async def test_an_emptied_valkey_is_bound_again_and_postgres_catches_up(rig):
    held = rig.valkey.command("HGETALL", BINDING_KEY)
    assert held[b"secrets"].decode() == Keyring(rig.deployment.environment["secret"]).current_kid
    rig.valkey.flush()
    await eventually(lambda: rig.valkey.command("HGETALL", BINDING_KEY) == held)
    await sql(rig.deployment, "UPDATE binding SET generation = -1, secret_ids = 'earlier'")
    query = "SELECT 1 FROM binding WHERE secret_ids = $1"
    await eventually(lambda: sql(rig.deployment, query, held[b"secrets"].decode()))


async def test_no_join_is_taken_while_valkey_may_evict(rig, api):
    queue_id = await api.create_queue(capacity=0)
    rig.valkey.command("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    try:
        await until_readiness(api, 503)
        assert (await api.post(f"/queues/{queue_id}/tickets")).status_code == 503
        assert "allkeys-lru" in rig.instance.logged("store_refused")[-1]["cause"]
    finally:
        rig.valkey.command("CONFIG", "SET", "maxmemory-policy", "noeviction")
    assert (await join(api, queue_id))["position"] == 1


async def test_another_deployments_stores_are_not_used(rig, api, new_folder):
    queue_id = await api.create_queue(capacity=0)
    with ForgetfulValkey(new_folder()) as valkey, PostgresServer(new_folder()) as postgres:
        other = Deployment(new_folder(), valkey.url, postgres.url)
        async with Api(rig.instance.url, other.create_tenant()) as theirs:
            keys = sorted(valkey.command("KEYS", "*"))
            for proxy, own, swapped, event in [
                (rig.to_valkey, rig.valkey, valkey, "valkey_unavailable"),
                (rig.to_postgres, rig.postgres, postgres, "store_refused"),
            ]:
                proxy.lead_to(swapped.port)
                proxy.drop_connections()
                assert (await theirs.get("/queues")).status_code == 503
                await eventually(lambda: "another dep" in str(rig.instance.logged(event)))  # noqa: B023
                proxy.lead_to(own.port)
                proxy.drop_connections()
                await until_readiness(api, 200)
        assert sorted(valkey.command("KEYS", "*")) == keys
        assert await sql(other, "SELECT count(*) FROM tenants") == [(1,)]
    assert (await join(api, queue_id))["position"] == 1


async def test_valkey_is_followed_after_a_failover_behind_one_address(rig, api, new_folder):
    queue_id = await api.create_queue(capacity=0)
    first = await join(api, queue_id)
    old, new = rig.valkey, rig.stack.enter_context(ForgetfulValkey(new_folder()))
    new.command("REPLICAOF", HOST, old.port)
    wait_for(lambda: new.command("ROLE")[3] == b"connected", "the replica")
    old.command("FAILOVER")
    wait_for(lambda: old.command("ROLE")[0] == b"slave" != new.command("ROLE")[0], "the failover")
    assert (await api.get("/readyz")).status_code == 503

    rig.to_valkey.lead_to(new.port)
    rig.valkey = new
    await until_readiness(api, 200)
    assert await positions(api, [first, await join(api, queue_id)]) == [1, 2]
    await eventually(lambda: len(new.command("PUBSUB", "CHANNELS")) == 2)
    await eventually(lambda: old.command("PUBSUB", "CHANNELS") == [])


async def test_postgres_is_followed_after_a_switch_over_behind_one_address(rig, api, new_folder):
    old, new = rig.postgres, PostgresServer(new_folder())
    old_side = Deployment(new_folder(), rig.valkey.url, old.url)
    new_side = Deployment(new_folder(), rig.valkey.url, new.url)
    await api.create_queue()
    new.folder.mkdir(exist_ok=True)
    copy = [old.program.with_name("pg_basebackup"), "-cfast", "-N", f"-D{new.data}", f"-d{old.url}"]
    await asyncio.to_thread(run_tool, copy, seconds=120)
    for path in new.data.rglob("*"):
        hand_over(path)
    await asyncio.to_thread(rig.stack.enter_context, new)

    await sql(old_side, "ALTER SYSTEM SET default_transaction_read_only = on")
    await sql(old_side, "SELECT pg_reload_conf()")
    rig.to_postgres.lead_to(urlsplit(new.url).port)
    settings = {"name": "After", "capacity": 1}
    queue = body_of(await answered(lambda: api.post("/queues", json=settings)), 201)
    await join(api, queue["id"])
    query = "SELECT 1 FROM tickets WHERE queue_id = $1"
    await eventually(lambda: sql(new_side, query, queue["id"]))
    await eventually(lambda: sql(new_side, LISTENERS))
    left = "SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1)"
    await eventually(lambda: sql(old_side, left, "waiting-room"))


async def test_an_instance_goes_on_with_a_retired_secret_but_not_after_a_reset(rig, api):
    """Last, since the instance stays refused."""
    new, old = secrets.token_hex(32), rig.deployment.environment["secret"]
    json_of(rig.deployment, "secret:reencrypt", secret=new, previous_secrets=old)
    await asyncio.sleep(1.5)
    assert "SECRET" not in str(rig.instance.logged("store_refused"))
    json_of(rig.deployment, "secret:reset", "--yes", secret=new)
    await until_readiness(api, 503)
    assert "SECRET" in rig.instance.logged("store_refused")[-1]["cause"]
