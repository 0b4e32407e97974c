"""Replacing the root secret, in the steps that docs/operations.md gives."""

import json
import secrets

from standardwebhooks import Webhook

from support.providers import Apns, apns_credentials
from support.receiver import Receiver
from tests.support.api import Api, eventually
from tests.support.commands import json_of, refusal_of, run_command
from waiting_room.dispatchers.channels import ChannelName
from waiting_room.dispatchers.channels.apns import ApnsCredentials
from waiting_room.dispatchers.endpoints import Endpoints
from waiting_room.dispatchers.push_settings import PushSettings
from waiting_room.queues.tombstones import Tombstones
from waiting_room.tokens import Keyring

NEW = secrets.token_hex(32)


def credentials_finding(deployment, **settings):
    findings = json.loads(run_command(deployment, "doctor", "--json", **settings).stdout)
    return next(each for each in findings if each["check"] == "Stored credentials")


async def test_tokens_of_a_previous_secret_work_until_it_is_dropped(untended, untended_api):
    queue_id = await untended_api.create_queue()
    inside, waiting = [await untended_api.join(queue_id) for _ in range(2)]
    previous = f"{secrets.token_hex(32)}, {untended.environment['secret']}"
    with untended.instance(role="api", secret=NEW, previous_secrets=previous) as instance:
        async with Api(instance.url, untended_api.tenant) as api:
            assert (await api.access(inside)).status_code == 200
            assert (await api.poll(waiting))["position"] == 1
            reissued = await api.poll(inside)
            assert (await api.access(reissued)).status_code == 200
    # This instance has only one of the two secrets.
    assert (await untended_api.access(reissued)).status_code == 401


async def test_after_reencrypting_the_old_secret_can_go(own_deployment):
    deployment, tenant = own_deployment, own_deployment.create_tenant()
    both = {"secret": NEW, "previous_secrets": deployment.environment["secret"]}

    async def save(services):
        database, keyring = services.database, services.keyring
        apple = ApnsCredentials.model_validate(apns_credentials())
        push = PushSettings(database, services.tenants, keyring, pusher.id)
        await push.save_account(ChannelName.APNS, apple)
        endpoints = Endpoints(database, keyring, tenant.id)
        return (await endpoints.create(receiver.url, ["ticket.joined"]))[1]

    # It never has a queue, so nothing is sent with its credentials.
    pusher = deployment.create_tenant()
    async with Receiver() as receiver, Apns() as apns:
        signing_secret = deployment.run(save)

        lost = credentials_finding(deployment, secret=NEW)
        assert (lost["status"], "PREVIOUS_SECRETS" in lost["fix"]) == ("failure", True)
        failed = run_command(deployment, "secret:reencrypt", "--json", secret=NEW)
        assert failed.exit_code == 1
        assert f"push/{pusher.id}/apns" in json.loads(failed.stdout)["unreadable"]

        stale = credentials_finding(deployment, **both)
        assert (stale["status"], "secret:reencrypt" in stale["fix"]) == ("warning", True)
        done = {"reencrypted": 2, "unreadable": []}
        assert json_of(deployment, "secret:reencrypt", **both) == done
        assert credentials_finding(deployment, secret=NEW)["status"] == "ok"
        assert json_of(deployment, "secret:reencrypt", secret=NEW) == done

        with deployment.instance(secret=NEW, **apns.settings) as instance:
            async with Api(instance.url, tenant) as api:
                ticket = await api.join(await api.create_queue())
            (request,) = await eventually(lambda: receiver.received)
    sent = Webhook(signing_secret).verify(request.body, request.headers)
    assert sent["data"]["ticketId"] == ticket["id"]


async def test_an_erasure_is_remembered_across_a_change_of_secret(untended, untended_services):
    tenant_id = untended.create_tenant().id
    await untended_services.tombstones.add(tenant_id, "ana")
    keyring = Keyring(NEW, [untended.environment["secret"]])
    tombstones = Tombstones(untended_services.database, keyring)
    assert await tombstones.was_erased_since(tenant_id, "ana", 0)
    assert not await tombstones.was_erased_since(tenant_id, "bo", 0)


def test_a_short_previous_secret_is_refused_without_being_shown(deployment):
    line = refusal_of(deployment, "secret:reencrypt", previous_secrets="hunter2")
    assert line.endswith("WAITING_ROOM_PREVIOUS_SECRETS: must have 32 characters or more")
    assert "hunter2" not in line
