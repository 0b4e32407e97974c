"""`serve` on the embedded stores: a sale is stopped, killed, backed up and moved."""

import asyncio
import os
import re
import signal
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.stores.embedded.users import ask_postgres, eventually, processes_in
from tests.stores.valkey.sale import answered
from tests.support.api import Api, body_of
from tests.support.commands import json_of, refusal_of, run_command
from tests.support.deployment import PROGRAM, Deployment, environment
from tests.support.guides import text_of
from tests.support.programs import require
from waiting_room.stores.embedded import lease
from waiting_room.stores.embedded.stores import open_stores

GUIDE = text_of("operations.md#backup-and-restore")
BACKING_UP, MOVING = re.findall(r"```sh\n(.*?)waiting-room serve", GUIDE, re.DOTALL)


def embedded_in(folder, name="my data"):
    return Deployment(folder, None, None, secret=None, data_dir=folder / name)


def run_example(script, deployment):
    path = {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=deployment.folder,
        env=environment(deployment.environment) | path,
        capture_output=True,
        text=True,
        timeout=170,
    )
    assert done.returncode == 0, done.stdout + done.stderr


async def open_sale(url, tenant):
    async with Api(url, tenant) as api:
        queue_id = await api.create_queue(abandon_after_seconds=3600, session_ttl_seconds=3600)
        gone, inside, *line = [await api.join(queue_id, subject=f"fan-{n}") for n in range(5)]
        await api.release(gone)
        inside = await api.poll(inside)
        paused = await api.create_queue(abandon_after_seconds=3600)
        body_of(await api.post(f"/queues/{paused}/pause"))
    return SimpleNamespace(
        tenant=tenant, queue_id=queue_id, gone=gone, inside=inside, line=line, paused=paused
    )


async def join_late(url, sale):
    async with Api(url, sale.tenant) as api:
        return [await api.join(sale.paused) for _ in range(2)]


@pytest.fixture(scope="module")
def sale(tmp_path_factory):
    """It has been backed up and restored elsewhere while it ran, and then had a SIGTERM."""
    deployment = embedded_in(tmp_path_factory.mktemp("sale"))
    with deployment.instance() as instance:
        keys = json_of(deployment, "tenant:create", "my-shop")
        sale = asyncio.run(open_sale(instance.url, SimpleNamespace(api_key=keys["apiKey"])))
        sale.deployment, sale.file = deployment, deployment.folder / "sale.zip"
        run_example(BACKING_UP, deployment)
        sale.latecomers = asyncio.run(join_late(instance.url, sale))
        family = psutil.Process(instance.process.pid).children(recursive=True)
        instance.process.terminate()
        sale.exit_code = instance.process.wait(120)
        sale.survivors = [each for each in family if each.is_running()]
    return sale


async def assert_nothing_was_lost(sale, instance):
    async with Api(instance.url, sale.tenant) as api:
        assert body_of(await answered(api.access, sale.inside))["subject"] == "fan-1"
        assert (await api.access(sale.gone)).status_code == 410
        assert [(await api.poll(ticket))["position"] for ticket in sale.line] == [1, 2, 3]
        assert (await api.join(sale.queue_id, subject="fan-3"))["id"] == sale.line[1]["id"]
        assert len(await api.events(sale.queue_id, at_least=8)) == 8


async def assert_the_sale_goes_on(sale, instance):
    async with Api(instance.url, sale.tenant) as api:
        assert (await api.join(sale.queue_id))["position"] == 4
        await api.release(sale.inside)
        assert (await api.poll(sale.line[0]))["status"] == "admitted"
        assert len(await api.events(sale.queue_id, at_least=11)) == 11


def test_when_serve_has_ended_so_has_every_process(sale):
    assert sale.exit_code == 0
    assert sale.survivors == []
    assert processes_in(sale.deployment.folder / "my data") == []


async def test_a_new_start_has_every_place_and_a_kill_leaves_no_process(sale):
    with sale.deployment.instance() as instance:
        await assert_nothing_was_lost(sale, instance)
        family = psutil.Process(instance.process.pid).children(recursive=True)
        assert {each.name() for each in family} >= {"postgres", "valkey-server"}
        instance.process.send_signal(signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, family)))
    assert "Traceback" not in instance.log


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_steering_and_doctor_work_while_postgres_cannot_restart(sale, monkeypatch):
    deployment, data = sale.deployment, sale.deployment.folder / "my data/postgres/data"
    overrides = data / "postgresql.auto.conf"
    with open_stores(deployment.settings) as settings:
        json_of(deployment, "queue:show", sale.paused)
        monkeypatch.setattr(lease, "START_SECONDS", 5)
        overrides.write_text("nonsense")
        try:
            os.kill(int((data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
            eventually(lambda: "contains errors" in (data.parent / "server.log").read_text())
            assert json_of(deployment, "queue:pause", sale.paused)["paused"]
            eventually(lambda: "contains errors" in run_command(deployment, "doctor").stdout, 10)
        finally:
            overrides.write_text("")
        eventually(lambda: ask_postgres(settings.database_url, "SELECT true"))
        assert "contains errors" not in run_command(deployment, "doctor").stdout


async def test_a_backup_restored_into_an_empty_folder(sale):
    elsewhere = embedded_in(sale.deployment.folder, "restored")
    with elsewhere.instance() as instance:
        await assert_nothing_was_lost(sale, instance)
        await assert_the_sale_goes_on(sale, instance)
        assert "is not empty" in refusal_of(elsewhere, "restore", sale.file)
        async with Api(instance.url, sale.tenant) as api:
            first, second = sale.latecomers
            await api.poll(second)  # back first, yet not ahead
            assert [(await api.poll(each))["position"] for each in (first, second)] == [1, 2]


def test_a_folder_with_another_secret_keeps_it(sale, tmp_path):
    secret = tmp_path / "my data/secret"
    secret.parent.mkdir()
    secret.write_text("s" * 64)
    assert "is not empty" in refusal_of(embedded_in(tmp_path), "restore", sale.file)
    assert secret.read_text() == "s" * 64


async def test_from_embedded_to_external_stores(sale, own_deployment):
    require("unzip")
    file, script = sale.file, MOVING
    for name in "database_url", "valkey_url":
        script = re.sub(f"(?<={name.upper()}=').*(?=')", own_deployment.environment[name], script)
    assert f"`unzip -p {file} secret` prints it" in refusal_of(own_deployment, "restore", file)
    own_deployment.environment["secret"] = zipfile.ZipFile(file).read("secret").decode()
    run_example(script, sale.deployment)
    with own_deployment.instance() as instance:
        await assert_nothing_was_lost(sale, instance)
        await assert_the_sale_goes_on(sale, instance)
