import asyncio
import time

from tests.support.api import bearer, body_of, eventually, problem_of, seconds_at
from tests.support.commands import json_of, refusal_of, run_command
from tests.support.inspecting import sql
from waiting_room.tenants.key_registry import MAX_KEYS

REVOKED_WITHIN_SECONDS = 5


async def new_key(api, kind="api", **fields):
    return body_of(await api.post("/keys", json={"kind": kind, **fields}), 201)


async def test_a_key_is_shown_once_and_works_at_once_on_every_instance(api, second_api):
    queue_id = await second_api.create_queue()
    made = await new_key(api, name="Help desk", role="support")
    body_of(await second_api.get(f"/queues/{queue_id}", headers=bearer(made["key"])))

    listed = await api.all_of("/keys", limit=1)
    assert [key["role"] for key in listed] == ["admin", None, "support"]
    assert listed[-1] | {"key": made["key"]} == made
    assert made["key"] not in str(listed)
    assert made["key"].endswith(made["lastCharacters"])


async def test_a_revoked_key_stops_within_five_seconds_on_every_instance(
    deployment, api, second_api
):
    path = f"/queues/{await api.create_queue(capacity=0)}/tickets"
    keys = [await new_key(api), await new_key(api, "publishable")]
    uses = [(instance, bearer(key["key"])) for instance in (api, second_api) for key in keys]
    json_of(deployment, "key:list", api.tenant.id)

    async def last_accepted(instance, headers):
        # Only when a request was sent counts, so a slow machine cannot make this later.
        accepted_at = 0
        while True:
            sent_at = time.monotonic()
            reply = await instance.post(path, headers=headers)
            if reply.status_code != 201:
                assert problem_of(reply) == (401, "invalid_credentials")
                return accepted_at
            accepted_at = sent_at
            await asyncio.sleep(0.05)

    for instance, headers in uses:
        body_of(await instance.post(path, headers=headers), 201)
    users = asyncio.gather(*(last_accepted(*use) for use in uses))
    assert (await api.delete(f"/keys/{keys[0]['id']}")).status_code == 204
    revoke = ("key:revoke", api.tenant.name, keys[1]["id"], "--yes")
    await asyncio.to_thread(json_of, deployment, *revoke)
    revoked_at = time.monotonic()
    assert max(await asyncio.wait_for(users, 60)) < revoked_at + REVOKED_WITHIN_SECONDS

    for instance in api, second_api:
        body_of(await instance.post(path, headers=bearer(api.tenant.publishable_key)), 201)
    assert (await api.delete(f"/keys/{keys[0]['id']}")).status_code == 204
    assert len(await api.all_of("/keys")) == 2
    everything = await api.all_of("/keys", includeRevoked="true")
    assert [key["id"] for key in everything if key["revokedAt"]] == [key["id"] for key in keys]


async def test_a_revocation_that_reached_only_postgres_is_finished(deployment, api):
    key = await new_key(api)
    body_of(await api.get("/queues", headers=bearer(key["key"])))
    await sql(
        deployment,
        "WITH key AS (UPDATE keys SET revoked_at = now() WHERE id = $1 RETURNING tenant_id)"
        "UPDATE tenants SET version = version + 1 FROM key WHERE id = tenant_id",
        key["id"],
    )

    async def is_refused():
        return (await api.get("/queues", headers=bearer(key["key"]))).status_code == 401

    await eventually(is_refused)


async def test_a_role_cannot_reach_beyond_itself(api):
    queue_id = await api.create_queue()
    operator, support = [
        bearer((await new_key(api, role=r))["key"]) for r in ("operator", "support")
    ]
    body_of(await api.post(f"/queues/{queue_id}/pause", headers=operator))
    body_of(await api.get(f"/queues/{queue_id}/tickets", headers=support))
    for reply in (
        await api.post("/keys", json={"kind": "api"}, headers=operator),
        await api.delete("/subjects/ana", headers=operator),
        await api.post(f"/queues/{queue_id}/resume", headers=support),
        await api.post(f"/queues/{queue_id}/tickets", json={"subject": "ana"}, headers=support),
    ):
        assert problem_of(reply) == (403, "forbidden")


async def test_two_admins_cannot_lock_their_tenant_out(deployment, api, second_api):
    await new_key(api)
    admins = [key["id"] for key in await api.all_of("/keys") if key["role"] == "admin"]
    replies = await asyncio.gather(
        api.delete(f"/keys/{admins[0]}"), second_api.delete(f"/keys/{admins[1]}")
    )
    assert sorted(reply.status_code for reply in replies) in ([204, 401], [204, 409])
    (last,) = [key for key in json_of(deployment, "key:list", api.tenant.id) if key["role"]]

    # The command may: it can also make the next one.
    began = time.time()
    revoked = json_of(deployment, "key:revoke", api.tenant.id, last["id"], stdin="y\n")
    assert began <= seconds_at(revoked["revokedAt"]) <= time.time()
    made = json_of(deployment, "key:create", api.tenant.id)
    refusal = await api.delete(f"/keys/{made['id']}", headers=bearer(made["key"]))
    assert problem_of(refusal) == (409, "last_admin_key")


async def test_bad_requests_name_their_field_and_change_nothing(deployment, api, stranger):
    before = await api.all_of("/keys")
    for body, field in [
        ({}, "kind"),
        ({"kind": "secret"}, "kind"),
        ({"kind": "api", "role": "owner"}, "role"),
        ({"kind": "publishable", "role": "admin"}, "role"),
        ({"kind": "api", "name": " "}, "name"),
        ({"kind": "api", "name": "x" * 201}, "name"),
    ]:
        assert body_of(await api.post("/keys", json=body), 422)["errors"][0]["field"] == field
    key_id = before[1]["id"]
    assert problem_of(await stranger.delete(f"/keys/{key_id}")) == (404, "not_found")

    create = ("key:create", api.tenant.id)
    for words, cause in {
        (*create, "--role", "owner"): "'--role': 'owner' is not one of",
        (*create, "--kind", "publishable", "--role", "admin"): "--role: is for API keys only",
        ("key:revoke", stranger.tenant.id, key_id, "--yes"): "There is no such key",
    }.items():
        assert cause in refusal_of(deployment, *words), words
    assert run_command(deployment, "key:revoke", api.tenant.id, key_id, stdin="n\n").exit_code == 1
    assert await api.all_of("/keys") == before


async def test_the_number_of_keys_is_limited(deployment, api):
    await sql(
        deployment,
        "INSERT INTO keys (id, tenant_id, kind, role, digest, last_characters) "
        "SELECT $1::text || n, $1, 'api', 'support', n::text, '' FROM generate_series(3, $2) AS n",
        api.tenant.id,
        MAX_KEYS,
    )
    assert problem_of(await api.post("/keys", json={"kind": "api"})) == (409, "too_many_keys")
    await api.delete(f"/keys/{api.tenant.id}3")
    await new_key(api)


def test_the_list_shows_a_publishable_key_but_never_an_api_key(deployment, tenant):
    made = json_of(deployment, "key:create", tenant.name, "--role", "support", "--name", "Desk")
    table = run_command(deployment, "key:list", tenant.name).stdout
    assert table.splitlines()[-1].split()[:4] == [made["id"], "api", "support", "Desk"]
    listed = json_of(deployment, "key:list", tenant.name)
    assert [key["publishableKey"] for key in listed] == [None, tenant.publishable_key, None]
    assert "wr_sk_" not in table + str(listed)
