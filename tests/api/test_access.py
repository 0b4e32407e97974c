import time

import jwt

from tests.support.api import Api, bearer, body_of, problem_of
from waiting_room.tokens import Keyring


async def test_a_yes_names_the_session_and_may_be_kept_briefly(api):
    queue_id = await api.create_queue(accessCacheSeconds=3)
    ticket = await api.join(queue_id, subject="Ana Č+1&")
    reply = await api.access(ticket, queueId=queue_id, subject="Ana Č+1&")
    assert body_of(reply)["subject"] == "Ana Č+1&"
    assert reply.headers["cache-control"] == "private, max-age=3"
    assert reply.headers["vary"] == "Authorization"


async def test_pins_are_checked_before_the_session(api, stranger):
    queue_id, elsewhere = await api.create_queue(), await stranger.create_queue()
    ticket = await api.join(queue_id)
    for has_ended in (False, True):
        assert problem_of(await api.access(ticket, queueId=elsewhere)) == (401, "wrong_queue")
        assert problem_of(await api.access(ticket, queueId="")) == (401, "wrong_queue")
        assert problem_of(await api.access(ticket, subject="a")) == (401, "wrong_subject")
        assert (await api.access(ticket)).status_code == (410 if has_ended else 200)
        await api.release(ticket)


async def test_a_misspelt_pin_is_never_a_yes(api):
    ticket = await api.join(await api.create_queue())
    assert problem_of(await api.access(ticket, queueID="other")) == (422, "invalid_request")


async def test_a_revocation_counts_at_the_next_check(api, second_api):
    ticket = await api.join(await api.create_queue())
    assert [(await api.access(ticket)).status_code for _ in range(3)] == [200] * 3
    await second_api.delete(f"/tickets/{ticket['id']}")
    reply = await api.access(ticket)
    assert problem_of(reply) == (410, "session_ended")
    assert reply.headers["cache-control"] == "no-store"
    assert (await api.poll(ticket))["reason"] == "revoked"


async def test_forged_tokens_are_refused_and_a_genuine_old_one_has_ended(api, deployment):
    queue_id = await api.create_queue()
    token = (await api.join(queue_id))["sessionToken"]
    claims = jwt.decode(token, options={"verify_signature": False})
    ((kid, key),) = Keyring(deployment.environment["secret"]).keys("visitor tokens").items()

    async def answer_to(text):
        return problem_of(await api.get(f"/access?queueId={queue_id}", headers=bearer(text)))

    for forged in (
        token[:-5],
        jwt.encode(claims, "x" * 32, headers={"kid": kid}),
        jwt.encode(claims, None, "none", headers={"kid": kid}),
        jwt.encode(claims, key, headers={"kid": "other"}),
        "a.b.c",
    ):
        assert await answer_to(forged) == (401, "invalid_credentials")
    old = jwt.encode(claims | {"exp": int(time.time()) - 1}, key, headers={"kid": kid})
    assert await answer_to(old) == (410, "session_ended")


async def test_a_check_that_names_no_queue_is_refused_and_a_release_is_not(api):
    ticket = await api.join(await api.create_queue(), subject="ana")
    session = bearer(ticket["sessionToken"])
    for path in ("/access", "/access?subject=ana") * 2:
        reply = await api.get(path, headers=session)
        assert problem_of(reply) == (401, "invalid_credentials")
        assert "?queueId=" in reply.json()["detail"]
    assert (await api.delete("/access", headers=session)).status_code == 204
    assert (await api.poll(ticket))["status"] == "completed"


async def test_a_deployment_can_waive_the_pin(deployment, api):
    ticket = await api.join(await api.create_queue())
    with deployment.instance("--role", "api", require_access_pin=False) as instance:
        async with Api(instance.url, api.tenant) as lenient:
            reply = await lenient.get("/access", headers=bearer(ticket["sessionToken"]))
            assert body_of(reply)["ticketId"] == ticket["id"]
