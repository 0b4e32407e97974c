"""Maintenance may take the lease to restore a queue just before somebody else needs that queue."""

import asyncio
from contextlib import suppress

import pytest

from tests.support.api import eventually
from tests.support.commands import json_of, run_command
from tests.support.inspecting import valkey_of
from tests.support.untended import untended_deployment
from waiting_room.capacity.inspection import Inspection
from waiting_room.capacity.restoration import Restoration
from waiting_room.capacity.scripts import queue_keys
from waiting_room.model.queue import QueueSettings
from waiting_room.services import open_services


@pytest.fixture(scope="module")
def untended(new_folder, postgres):
    """Not the shared one, since a backup looks at every queue."""
    with untended_deployment(new_folder, postgres) as deployment:
        yield deployment


def move_from_another_node(deployment, queue_id):
    with valkey_of(deployment) as valkey:
        valkey.hset(queue_keys(queue_id)[0], "run_id", "another")


@pytest.fixture
async def leased(untended, untended_api, untended_services):
    """A queue, and the restore of it that another process has begun."""
    queue_id = await untended_api.create_queue(capacity=7)
    await untended_api.join(queue_id)
    move_from_another_node(untended, queue_id)
    restoration = Restoration(untended_services.scripts, queue_id)
    assert (await restoration.begin(0)).outcome == "begun"
    yield queue_id, restoration
    await restoration.abandon()


async def while_held(restoration, deployment, *words):
    """Keeps the lease until the command has ended, or has been refused it twice."""
    refusals, begin = [], Restoration.begin

    async def counted_begin(self, epoch):
        found = await begin(self, epoch)
        refusals.extend([found] if found.outcome == "leased" else [])
        return found

    async def is_over():
        await restoration.renew()
        return command.done() or len(refusals) >= 2

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Restoration, "begin", counted_begin)
        command = asyncio.create_task(asyncio.to_thread(run_command, deployment, *words))
        await eventually(is_over)
        await restoration.abandon()
        return await command


@pytest.mark.parametrize("name", ["queue:show", "queue:pause", "backup"])
async def test_a_command_waits_for_a_restore_elsewhere(untended, leased, tmp_path, name):
    queue_id, restoration = leased
    target = tmp_path / "backup.zip" if name == "backup" else queue_id
    result = await while_held(restoration, untended, name, target)
    assert result.exit_code == 0, result.output
    assert result.stderr == f"Waiting for {queue_id} to be restored.\n"
    assert json_of(untended, "queue:show", queue_id)["active"] == 1


async def test_the_wait_has_an_end(untended, leased, monkeypatch):
    queue_id, restoration = leased
    monkeypatch.setattr("waiting_room_admin.restoring.WAIT_SECONDS", 0)
    result = await while_held(restoration, untended, "queue:show", queue_id)
    assert result.exit_code == 1
    assert "is being restored" in result.stderr


async def test_a_list_names_the_restore_and_does_not_wait(untended, untended_api, leased):
    result = await while_held(leased[1], untended, "queue:list", untended_api.tenant.id)
    assert "restoring" in result.stdout
    assert result.stderr == ""


async def test_a_backup_goes_on_when_a_restore_overtakes_its_relay(
    untended, untended_api, tmp_path, monkeypatch
):
    before = json_of(untended, "backup", tmp_path / "before.zip")["tickets"]
    queue_id = await untended_api.create_queue()
    await untended_api.join(queue_id)
    peek = Inspection.peek

    async def overtaken(stream, *arguments):
        monkeypatch.undo()
        records = await peek(stream, *arguments)
        move_from_another_node(untended, queue_id)
        async with open_services(untended.settings) as services:
            await services.recovery.recover(queue_id)
        return records

    monkeypatch.setattr(Inspection, "peek", overtaken)
    assert json_of(untended, "backup", tmp_path / "after.zip")["tickets"] == before + 1
    assert Inspection.peek is peek


async def test_a_new_queue_that_maintenance_sees_first_is_created_all_the_same(
    untended_api, untended_services, monkeypatch
):
    queues, create = untended_services.queues, untended_services.queues.control.create

    async def never_finish(*_):
        raise TimeoutError

    async def keep_lease(_):
        pass

    async def after_maintenance(version):
        monkeypatch.setattr(queues.control, "create", create)
        with suppress(TimeoutError):
            await untended_services.recovery.recover(version.queue_id)
        await create(version)

    monkeypatch.setattr(Restoration, "finish", never_finish)
    monkeypatch.setattr(Restoration, "abandon", keep_lease)
    monkeypatch.setattr(queues.control, "create", after_maintenance)
    queue_id, _ = await queues.create(untended_api.tenant.id, QueueSettings(name="New", capacity=1))
    assert (await untended_api.join(queue_id))["status"] == "admitted"
