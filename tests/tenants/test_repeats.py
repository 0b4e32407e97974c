"""A request with an `Idempotency-Key` acts once, and its repeat shows the same secret."""

import asyncio
from datetime import timedelta

import pytest

from tests.support.api import bearer, body_of, problem_of
from waiting_room.errors import Conflict
from waiting_room.model import idempotency
from waiting_room.tenants.key_models import KeyRequest
from waiting_room.tenants.key_registry import Keys
from waiting_room.tokens import Keyring

ONCE = {"Idempotency-Key": "once"}
USED = (409, "idempotency_key_used")
KEY = {"kind": "api", "role": "support", "name": "Desk"}
HOOK = {"url": "http://127.0.0.1:1/hook", "events": ["ticket.expired"]}


@pytest.mark.parametrize(
    ("path", "wanted", "change", "count"),
    [("/keys", KEY, {"role": "admin"}, 3), ("/webhooks", HOOK, {"events": ["ticket.joined"]}, 1)],
)
async def test_repeats_make_one(api, stranger, path, wanted, change, count):
    replies = await asyncio.gather(*(api.post(path, json=wanted, headers=ONCE) for _ in range(3)))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 201]
    made = replies[0].json()
    assert [reply.json() for reply in replies] == [made] * 3
    assert problem_of(await api.post(path, json=wanted | change, headers=ONCE)) == USED
    assert len(await api.all_of(path)) == count
    assert len(await api.all_of("/audit", target=made["id"])) == 1

    colleague = bearer(body_of(await api.post("/keys", json={"kind": "api"}), 201)["key"])
    for client, headers in [(api, ONCE | colleague), (stranger, ONCE)]:
        other = body_of(await client.post(path, json=wanted, headers=headers), 201)
        assert all(other[name] != made[name] for name in made.keys() & {"id", "key", "secret"})


async def test_a_repeat_does_not_bring_back_a_revoked_key(api):
    made = body_of(await api.post("/keys", json=KEY, headers=ONCE), 201)
    assert (await api.get("/queues", headers=bearer(made["key"]))).status_code == 200
    await api.delete(f"/keys/{made['id']}")
    assert problem_of(await api.post("/keys", json=KEY, headers=ONCE)) == USED


def test_a_key_is_shown_again_across_a_rotation_but_not_later(deployment, tenant, monkeypatch):
    async def repeat(services):
        keys, wanted = Keys(services.database, services.tenants, tenant.id), KeyRequest(**KEY)
        first, _ = await keys.create_once(wanted, "once", Keyring("old"))
        again, is_new = await keys.create_once(wanted, "once", Keyring("new", ["old"]))
        assert (again.text, is_new) == (first.text, False)
        with pytest.raises(Conflict):
            await keys.create_once(wanted, "once", Keyring("new"))
        monkeypatch.setattr(idempotency, "SECRET_REPLAY_TIME", timedelta(seconds=-1))
        with pytest.raises(Conflict):
            await keys.create_once(wanted, "once", Keyring("old"))

    deployment.run(repeat)


async def test_a_rotation_is_repeated_only_with_the_same_overlap(api):
    made = body_of(await api.post("/webhooks", json=HOOK, headers=ONCE), 201)
    path = f"/webhooks/{made['id']}/rotate"
    replies = [
        await api.post(path, json={"overlapSeconds": seconds}, headers=ONCE)
        for seconds in (60, 60, 0)
    ]
    first, again, other = (body_of(reply)["secret"] for reply in replies)
    assert made["secret"] != first == again != other
    assert [reply.headers.get("idempotent-replayed") for reply in replies] == [None, "true", None]
    assert problem_of(await api.post("/webhooks", json=HOOK, headers=ONCE)) == USED


async def test_a_repeated_call_says_so_and_is_audited_once(api):
    queue_id = await api.create_queue(mode="operator", capacity=None)
    await api.join(queue_id)
    path = f"/queues/{queue_id}/call-next"
    first = await api.post(path, json={}, headers=ONCE)
    await api.join(queue_id)
    again = await api.post(path, json={}, headers=ONCE)
    assert [each.headers.get("idempotent-replayed") for each in (first, again)] == [None, "true"]
    actions = [entry["action"] for entry in await api.all_of("/audit", target=queue_id)]
    assert actions == ["POST /queues", "POST /queues/{queueId}/call-next"]
