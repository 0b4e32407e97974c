import subprocess
from types import SimpleNamespace

from support.receiver import Receiver
from tests.support.api import Api, bearer, body_of, eventually, problem_of
from tests.support.commands import json_of, refusal_of, run_command
from tests.support.deployment import PROGRAM
from tests.support.inspecting import keys_holding, sql, tables_holding, valkey_of

REFUSED = (401, "invalid_credentials")


async def until_refused(api):
    async def is_refused():
        return (await api.get("/queues")).status_code == 401

    await eventually(is_refused)


async def test_a_new_tenants_keys_work_at_once_and_only_one_is_stored(deployment, service):
    made = json_of(deployment, "tenant:create", " Café Zürich ")
    assert list(made) == ["id", "name", "apiKey", "publishableKey"]
    async with Api(service.url, SimpleNamespace(api_key=made["apiKey"])) as api:
        path = f"/queues/{await api.create_queue()}/tickets"
        body_of(await api.post(path, headers=bearer(made["publishableKey"])), 201)

    secret_part = made["apiKey"][-40:]
    assert not await tables_holding(deployment, secret_part)
    assert not keys_holding(deployment, secret_part)
    assert await tables_holding(deployment, made["publishableKey"]) == {"keys"}
    assert keys_holding(deployment, made["publishableKey"])

    listed = run_command(deployment, "tenant:list").stdout.splitlines()
    assert any(line.split()[:4] == [made["id"], "Café", "Zürich", "no"] for line in listed)
    assert "'Café Zürich' already exists" in refusal_of(deployment, "tenant:create", "Café Zürich")


async def test_a_name_that_only_valkey_remembers_is_taken(own_deployment):
    first = json_of(own_deployment, "tenant:create", "Rovers")
    json_of(own_deployment, "tenant:create", "United")
    # As after Postgres has come back from a snapshot, with no maintenance there to notice.
    await sql(own_deployment, "DELETE FROM tenants WHERE id = $1", first["id"])
    with valkey_of(own_deployment) as valkey:
        valkey.set("wr:compared", "an earlier Postgres")

    assert "'Rovers' already exists" in refusal_of(own_deployment, "tenant:create", "Rovers")
    assert json_of(own_deployment, "tenant:list")[0]["id"] == first["id"]


def test_a_bad_name_gets_one_line(deployment):
    for name in "", "  ", "two\nlines", "x" * 201:
        assert "1 to 200 printable" in refusal_of(deployment, "tenant:create", name)
    for command in "tenant:disable", "tenant:enable", "tenant:delete", "key:list", "audit:list":
        assert "No tenant has the name or id 'nobody'" in refusal_of(deployment, command, "nobody")
    latin = subprocess.run([PROGRAM, "tenant:create", b"Caf\xe9"], capture_output=True, timeout=60)
    assert (latin.returncode, latin.stderr) == (1, b"waiting-room: 'Caf\\udce9' is not UTF-8.\n")


async def test_disabling_stops_the_keys_and_keeps_the_places(deployment, api, second_api, stranger):
    queue_id = await api.create_queue()
    inside, waiting = [await second_api.join(queue_id) for _ in range(2)]
    assert run_command(deployment, "tenant:disable", api.tenant.name).exit_code == 1
    await api.stats(queue_id)

    assert json_of(deployment, "tenant:disable", api.tenant.name, "--yes")["disabled"]
    for instance in api, second_api:
        await until_refused(instance)
        publishable = bearer(api.tenant.publishable_key)
        refusal = await instance.post(f"/queues/{queue_id}/tickets", headers=publishable)
        assert problem_of(refusal) == REFUSED
        assert "disabled" in refusal.json()["detail"]
    assert (await api.access(inside)).status_code == 200
    assert (await api.poll(waiting))["position"] == 1
    await stranger.create_queue()

    assert not json_of(deployment, "tenant:enable", api.tenant.id)["disabled"]
    assert (await second_api.join(queue_id))["position"] == 2


async def test_deleting_leaves_nothing_in_either_store(deployment, api, second_api, stranger):
    others = await stranger.join(await stranger.create_queue(), subject="ana")
    async with Receiver() as receiver:
        hook = {"url": receiver.url, "events": ["ticket.joined"]}
        body_of(await api.post("/webhooks", json=hook), 201)
        queue_id, deleted_id = await api.create_queue(), await api.create_queue()
        await api.delete(f"/queues/{deleted_id}")
        await api.delete("/subjects/bo")
        phone = {"platform": "fcm", "token": "phone"}
        inside, waiting = [await api.join(queue_id, subject=s, device=phone) for s in ("ana", "cy")]
        await api.events(queue_id, at_least=3)
        await api.get("/audit")
    traces = (api.tenant.id, queue_id[1:], deleted_id[1:])
    filled = {"keys", "tickets", "events", "devices", "deliveries", "audit", "tombstones"}
    assert filled <= await tables_holding(deployment, *traces)

    refused = run_command(deployment, "tenant:delete", api.tenant.name, stdin="n\n")
    assert "1 queue, 2 live tickets" in refused.stderr
    async with second_api.socket(waiting) as socket:
        await socket.until("state")
        assert json_of(deployment, "tenant:delete", api.tenant.name, stdin="y\n")["deleted"]
        assert await socket.close_code() == 4404

    for instance in api, second_api:
        await until_refused(instance)
        assert (await instance.access(inside)).status_code in (401, 404, 410)
    assert not await tables_holding(deployment, *traces)
    await eventually(lambda: not keys_holding(deployment, *traces))
    assert (await stranger.access(others)).status_code == 200
    assert json_of(deployment, "tenant:create", api.tenant.name)["id"] != api.tenant.id
