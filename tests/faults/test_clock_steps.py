"""A real instance on a Valkey whose clock steps."""

from datetime import UTC, datetime, timedelta

import psutil
import pytest
from valkey import Valkey

from tests.faults.rig import positions, until_serving
from tests.support.api import Api, body_of, eventually
from tests.support.clock import SteppedClock
from tests.support.deployment import Deployment
from tests.support.stores import PostgresServer, ValkeyServer

HOUR = 3600


@pytest.fixture(scope="module")
def postgres(new_folder):
    with PostgresServer(new_folder()) as postgres:
        yield postgres


@pytest.fixture(scope="module")
def valkey(new_folder):
    folder = new_folder()
    with ValkeyServer(folder, clock=SteppedClock(folder)) as valkey:
        yield valkey


@pytest.fixture(scope="module")
def served(new_folder, valkey, postgres):
    deployment = Deployment(new_folder(), valkey.url, postgres.url)
    with deployment.instance() as instance:
        yield deployment, instance
    assert "Traceback" not in instance.log, instance.log


@pytest.fixture
async def api(served, valkey):
    deployment, instance = served
    async with Api(instance.url, deployment.create_tenant()) as client:
        yield client
    valkey.clock.set(0)


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


async def status_of(api, queue_id):
    return body_of(await api.get(f"/queues/{queue_id}/status"))


async def opened_draw(api):
    schedule = {"pre_queue_opens_at": in_seconds(-1), "opens_at": in_seconds(600)}
    queue_id = await api.create_queue(capacity=0, **schedule)
    drawn = [await api.join(queue_id) for _ in range(5)]
    await api.change(queue_id, opens_at=in_seconds(3))
    return queue_id, drawn


async def until_open(api, queue_id):
    async def is_open():
        status = await status_of(api, queue_id)
        return status["status"] == "open" and status

    return await eventually(is_open)


async def test_a_paced_queue_goes_on_through_an_hour_forward_and_back(api, valkey):
    queue_id = await api.create_queue(capacity=100, admit_per_minute=60, claim_ttl_seconds=300)
    line = [await api.join(queue_id) for _ in range(6)]
    valkey.clock.step(HOUR)
    await api.until_status(line[2], "admitted")
    valkey.clock.step(-HOUR)
    await api.until_status(line[5], "admitted")
    for ticket in line:
        claim_by = datetime.fromisoformat((await api.poll(ticket))["claimBy"])
        assert (claim_by - datetime.now(UTC)).total_seconds() == pytest.approx(270, abs=30)


async def test_a_step_back_after_the_opening_lets_nobody_pass(api, valkey):
    queue_id, drawn = await opened_draw(api)
    await until_open(api, queue_id)
    async with api.socket(drawn[0]) as socket:
        await socket.until("state")
        valkey.clock.step(-10)
        late = [await api.join(queue_id) for _ in range(5)]
        assert await positions(api, late) == [6, 7, 8, 9, 10]
        await api.change(queue_id, message="Nearly there")
        await socket.until("state", queueStatus="open", message="Nearly there")


async def test_a_seed_that_history_never_saw_shown_is_not_used_again(api, served, valkey):
    queue_id, drawn = await opened_draw(api)
    await api.events(queue_id, 5)
    maintenance = psutil.Process(*served[1].pids("maintenance"))
    maintenance.suspend()
    try:
        shown = (await until_open(api, queue_id))["draw"]
        order = await positions(api, drawn)
        await api.change(queue_id, opens_at=in_seconds(600))
        with Valkey.from_url(valkey.url) as client:
            client.flushall()
    finally:
        maintenance.resume()
    await until_serving(api, queue_id)
    late = [await api.join(queue_id) for _ in range(5)]
    await api.change(queue_id, opens_at=in_seconds(-0.5))

    assert (await until_open(api, queue_id))["draw"]["seed"] != shown["seed"]
    assert await positions(api, drawn) == order
    assert sorted(await positions(api, late)) == [6, 7, 8, 9, 10]
