"""The engine on a Valkey whose clock steps. Each `Process` stands for one of the service's."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from tests.capacity.rig import TENANT, PatientClient, no_queue
from tests.support.clock import SteppedClock
from tests.support.stores import ValkeyServer
from waiting_room.capacity import clock as service_clock
from waiting_room.capacity.control import QueueControl
from waiting_room.capacity.engine import Engine
from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.restoration import Restoration
from waiting_room.capacity.scripts import HEARTBEAT_KEY, Scripts
from waiting_room.capacity.settings_version import SettingsVersion
from waiting_room.entry.codes import issue_code, redeem_code
from waiting_room.errors import RateLimited
from waiting_room.model.ids import member_of, new_id
from waiting_room.model.queue import QueueSettings
from waiting_room.model.times import from_ms

HOUR = 3600
STEPS = [HOUR, -HOUR, 10, -10]


@pytest.fixture(scope="module")
def server(new_folder):
    folder = new_folder()
    with ValkeyServer(folder, "--appendonly", "no", clock=SteppedClock(folder)) as server:
        yield server


class World:
    """Time passes when the test says so, on all clocks alike."""

    def __init__(self, server):
        self.valkey, self.valkey_clock = PatientClient(server.url), server.clock
        self.passed = self.host_error = self.suspended = 0
        self.queue_id = new_id("q")

    def now(self):
        return time.time() + self.passed

    def skip(self, seconds):
        self.passed += seconds
        self.valkey_clock.step(seconds)

    async def run(self, seconds, *processes):
        for _ in range(seconds):
            self.skip(1)
            for process in processes:
                await process.beat()

    async def process(self, **options):
        process = Process(self, **options)
        await process.beat()
        return process


class Process:
    def __init__(self, world, **options):
        self.world, self.queue_id = world, world.queue_id
        self.scripts = Scripts(world.valkey, no_queue, **options)
        self.engine = Engine(self.scripts, max_backlog=10**9)
        self.control = QueueControl(self.scripts)

    async def beat(self):
        await self.scripts.heartbeat(serving=True)

    async def create(self, **settings):
        document = QueueSettings(name="Final", **settings).model_dump(mode="json")
        await self.control.create(SettingsVersion(TENANT, self.queue_id, 1, document, "seed"))

    async def join(self, **request):
        joined = await self.engine.join(TENANT, self.queue_id, {"by_backend": True} | request)
        return joined.ticket_state.ticket

    async def read(self, ticket):
        await self.control.sweep(self.queue_id, None)
        return (await self.engine.read(TENANT, ticket.id)).ticket

    async def describe(self):
        return await self.control.describe(TENANT, self.queue_id)

    async def error(self):
        """How many whole seconds it is ahead of the true time."""
        before = self.world.now()
        told = (await self.describe()).snapshot.now_ms / 1000
        return round(told - min(max(told, before), self.world.now()))


@pytest.fixture
async def world(server, monkeypatch):
    world = World(server)
    clocks = SimpleNamespace(
        monotonic_ns=lambda: time.monotonic_ns() + (world.passed - world.suspended) * 10**9,
        time_ns=lambda: time.time_ns() + (world.passed + world.host_error) * 10**9,
    )
    monkeypatch.setattr(service_clock, "time", clocks)
    server.clock.set(0)
    await world.valkey.command("FLUSHALL")
    yield world
    await world.valkey.close()


@pytest.mark.parametrize("step", STEPS)
async def test_a_step_moves_the_time_of_no_process_old_or_new(world, step):
    first, second = await world.process(), await world.process()
    await first.create(capacity=1)
    for seconds in (step, -step):
        world.valkey_clock.step(seconds)
        assert await first.error() == 0
        await world.run(40, first, second)
        assert [await each.error() for each in (first, second, await world.process())] == [0, 0, 0]


@pytest.mark.parametrize("whole_machine", [False, True])
async def test_an_hour_forward_and_back_ends_nothing_and_stalls_no_pace(world, whole_machine):
    process = await world.process()
    await process.create(
        capacity=10, admit_per_minute=3, claim_ttl_seconds=100, abandon_after_seconds=100
    )
    tickets = [await process.join() for _ in range(3)]
    for step in (HOUR, -HOUR):
        world.valkey_clock.step(step)
        world.host_error += step * whole_machine
        await world.run(3, process)
        assert [await process.read(each) for each in tickets] == tickets
    await world.run(15, process)
    second = await process.read(tickets[1])
    assert second.claim_by_ms / 1000 - world.now() == pytest.approx(100, abs=5)


async def test_a_step_back_reopens_no_draw(world):
    process, now_ms = await world.process(), int(world.now() * 1000)
    await process.create(
        capacity=0, pre_queue_opens_at=from_ms(now_ms - 1), opens_at=from_ms(now_ms + 10_000)
    )
    tickets = [await process.join() for _ in range(5)]
    await world.run(11, process)
    assert (await process.describe()).draw_seed == "seed"
    # Even when every clock goes back, and the service follows them.
    world.valkey_clock.step(-HOUR)
    world.host_error -= HOUR
    places = [max(each.place for each in tickets)]
    for seconds in (1, 40):
        await world.run(seconds, process)
        assert (await process.describe()).snapshot.status == "open"
        places.append((await process.join()).place)
    assert await process.error() == -HOUR
    assert places == sorted(set(places))


@pytest.mark.parametrize("error", [HOUR, -HOUR])
async def test_a_corrected_clock_is_followed_and_every_deadline_keeps_its_length(world, error):
    world.valkey_clock.step(error)
    process, behind = await world.process(), await world.process()
    await process.create(capacity=1, session_ttl_seconds=100, abandon_after_seconds=200)
    began = world.now()
    session, absent, present = [await process.join() for _ in range(3)]
    world.valkey_clock.step(-error)
    await world.run(25, process, behind)
    assert await process.error() == error
    await world.run(10, process)
    assert (await process.error(), await behind.error()) == (0, 0)

    for each in (process, behind):
        ends_ms, _ = await each.engine.sessions.ask(TENANT, world.queue_id, member_of(session.id))
        assert ends_ms == pytest.approx(session.session_expires_at_ms - error * 1000, abs=500)
        assert ends_ms / 1000 - began == pytest.approx(100, abs=5)
    await process.control.steer(TENANT, world.queue_id, "pause", key_id=None)
    statuses = []
    for seconds in (50, 20, 100, 40):
        await world.run(seconds, process)
        await process.engine.watch(TENANT, present.id)
        statuses.append([(await process.read(each)).status for each in (session, absent, present)])
    assert statuses == [
        ["admitted", "waiting", "waiting"],
        ["session_expired", "waiting", "waiting"],
        ["session_expired", "waiting", "waiting"],
        ["session_expired", "expired", "waiting"],
    ]
    records = await Inspection(process.scripts).peek(world.queue_id, 100)
    seqs = [seq for _, batch in records.entries for seq, *_ in batch]
    assert seqs == sorted(set(seqs))


@pytest.mark.parametrize("step", [HOUR, -HOUR, 10])
async def test_a_step_while_no_process_runs_is_seen_by_the_next(world, step):
    await (await world.process()).create(capacity=1)
    world.skip(60)
    world.valkey_clock.step(step)
    assert await (await world.process()).error() == 0


@pytest.mark.parametrize("is_emptied", [False, True])
@pytest.mark.parametrize(("valkey_step", "host_step"), [(HOUR, 0), (-10, 0), (0, HOUR), (0, -10)])
async def test_a_third_clock_decides_after_a_gap(world, valkey_step, host_step, is_emptied):
    async def third_clock():
        return int(world.now() * 10**6)

    await (await world.process()).create(capacity=1)
    world.skip(60)
    world.valkey_clock.step(valkey_step)
    world.host_error = host_step
    if is_emptied:
        await world.valkey.command("DEL", HEARTBEAT_KEY)
    assert await (await world.process(third_clock=third_clock)).error() == 0


@pytest.mark.parametrize("step", STEPS)
async def test_the_time_outlives_a_failover_to_an_empty_server_with_another_clock(world, step):
    old = await world.process()
    await old.create(capacity=1)
    await world.run(5, old)
    await world.valkey.command("DEL", HEARTBEAT_KEY)
    world.valkey_clock.step(step)
    new = await world.process()
    await world.run(2, old, new)
    assert (await old.error(), await new.error()) == (0, 0)


async def test_sessions_outlive_a_suspended_machine(world):
    process = await world.process()
    await process.create(capacity=1, session_ttl_seconds=100)
    session = await process.join()
    world.skip(HOUR)
    world.suspended = HOUR
    await world.run(35, process)
    assert (await process.error(), (await process.read(session)).status) == (0, "admitted")


@pytest.mark.parametrize("step", [HOUR, -HOUR])
async def test_memos_counts_and_codes_last_as_long_as_ever(world, step):
    process = await world.process()
    await process.create(capacity=5, joins_per_address_per_minute=1, join_policy="anonymous")
    visitor = {"by_backend": False, "address": "7f000001"}
    ticket = await process.join(replay="once", **visitor)
    early, late = [await issue_code(process.scripts, ticket.id) for _ in range(2)]
    world.valkey_clock.step(step)
    await world.run(1, process)
    assert (await process.join(replay="once")).id == ticket.id
    with pytest.raises(RateLimited):
        await process.join(**visitor)
    assert await redeem_code(process.scripts, early, ticket.id)

    await world.run(60, process)
    assert (await process.join(**visitor)).status == "admitted"
    await process.read(ticket)
    assert await world.valkey.command("KEYS", "*:codes*") == []
    assert not await redeem_code(process.scripts, late, ticket.id)


@pytest.mark.parametrize("step", [HOUR, -HOUR])
async def test_a_lease_lasts_as_long_as_ever(world, step):
    process = await world.process()
    first, second = (Restoration(process.scripts, world.queue_id) for _ in range(2))
    await first.begin(1)
    world.valkey_clock.step(step)
    assert (await second.begin(1)).outcome == "leased"
    await world.run(5, process)
    assert (await second.begin(1)).outcome == "begun"


async def test_processes_that_start_together_agree(world):
    processes = await asyncio.gather(*(world.process() for _ in range(8)))
    await processes[0].create(capacity=1)
    assert [await each.error() for each in processes] == [0] * 8


async def test_a_slow_first_reply_is_not_taken_for_a_step(world):
    await (await world.process()).create(capacity=1)
    delays = [2]

    async def run(*arguments, **options):
        reply = await world.valkey.run(*arguments, **options)
        world.skip(delays.pop() if delays else 0)
        return reply

    slow = Process(world)
    slow.scripts = Scripts(SimpleNamespace(run=run), no_queue)
    slow.control = QueueControl(slow.scripts)
    await slow.beat()
    assert await slow.error() == 0
