"""`serve` on the embedded stores: a sale is stopped, killed, backed up and moved."""

import asyncio
import signal
import zipfile
from types import SimpleNamespace

import psutil
import pytest

from tests.embedded.users import eventually, processes_in
from tests.support.api import Api, body_of
from tests.support.commands import json_of, refusal_of
from tests.support.deployment import Deployment
from tests.topologies.sale import answered


def embedded_in(folder):
    return Deployment(folder, None, None, secret=None, data_dir=folder / "my data")


async def open_sale(url, tenant):
    async with Api(url, tenant) as api:
        queue_id = await api.create_queue(abandon_after_seconds=3600, session_ttl_seconds=3600)
        gone, inside, *line = [await api.join(queue_id, subject=f"fan-{n}") for n in range(5)]
        await api.release(gone)
        inside = await api.poll(inside)
    return SimpleNamespace(tenant=tenant, queue_id=queue_id, gone=gone, inside=inside, line=line)


@pytest.fixture(scope="module")
def sale(tmp_path_factory):
    """It has been backed up while it ran, and `serve` has had a SIGTERM since."""
    deployment = embedded_in(tmp_path_factory.mktemp("sale"))
    with deployment.instance() as instance:
        keys = json_of(deployment, "tenant:create", "my-shop")
        sale = asyncio.run(open_sale(instance.url, SimpleNamespace(api_key=keys["apiKey"])))
        sale.deployment, sale.file = deployment, deployment.folder / "backup.zip"
        assert json_of(deployment, "backup", sale.file)["tickets"] == 5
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


async def test_a_backup_restored_into_an_empty_folder(sale, tmp_path):
    elsewhere = embedded_in(tmp_path)
    json_of(elsewhere, "restore", sale.file)
    with elsewhere.instance() as instance:
        await assert_nothing_was_lost(sale, instance)
        await assert_the_sale_goes_on(sale, instance)
        assert "is not empty" in refusal_of(elsewhere, "restore", sale.file)
    assert processes_in(tmp_path / "my data") == []


def test_a_folder_with_another_secret_keeps_it(sale, tmp_path):
    secret = tmp_path / "my data/secret"
    secret.parent.mkdir()
    secret.write_text("s" * 64)
    assert "is not empty" in refusal_of(embedded_in(tmp_path), "restore", sale.file)
    assert secret.read_text() == "s" * 64


async def test_from_embedded_to_external_stores(sale, own_deployment, tmp_path):
    file = tmp_path / "move.zip"
    json_of(sale.deployment, "backup", file)  # with the service stopped
    assert f"`unzip -p {file} secret` prints it" in refusal_of(own_deployment, "restore", file)
    own_deployment.environment["secret"] = zipfile.ZipFile(file).read("secret").decode()
    json_of(own_deployment, "restore", file)
    with own_deployment.instance() as instance:
        await assert_nothing_was_lost(sale, instance)
        await assert_the_sale_goes_on(sale, instance)
