"""The examples and tables on webhooks and pushes, taken from the manual and run."""

import asyncio
import json
import os
import re
import shlex
import subprocess

import pytest

from support.providers import apple_key, fcm_credentials, pem
from tests.dispatchers.dispatching import admit_one, deliveries, one_delivery, save_credentials
from tests.support.api import PATIENCE_SECONDS, body_of, eventually
from tests.support.guides import code_blocks, text_of
from tests.support.programs import require
from waiting_room.dispatchers.settings import DispatchSettings


def examples(anchor, language):
    return code_blocks(f"notifications.md#{anchor}", language)


async def shell(script, api, folder):
    require("curl"), require("jq")
    return await asyncio.to_thread(
        subprocess.check_output,
        ["sh", "-e", "-c", script],
        env={"PATH": os.environ["PATH"], "URL": api.url, "API_KEY": api.tenant.api_key},
        cwd=folder,
        timeout=PATIENCE_SECONDS,
    )


async def test_the_push_examples(api, dispatch, fcm, tmp_path):
    file = json.dumps(fcm_credentials()["serviceAccount"], indent=2)
    (tmp_path / "service-account.json").write_text(file, newline="\r\n")
    (tmp_path / "AuthKey.p8").write_text(pem(apple_key()), newline="\r\n")
    await shell(examples("push-notifications", "sh")[0], api, tmp_path)
    assert body_of(await api.get("/push/apns"))["topic"] == "com.example.tickets"

    device, messages = map(json.loads, examples("push-notifications", "json"))
    body_of(await api.put("/push/messages", json=messages))
    dispatch.start()
    ticket = await api.join(await api.create_queue(external_id="cup"), device=device)
    await one_delivery(api, "delivered")
    (sent,) = fcm.received
    assert sent.title == "Jetzt kaufen!"
    assert sent.data["link"] == f"shop://match/cup?ticket={ticket['id']}"
    assert sent.payload["android"]["notification"]["channel_id"] == "queue"


async def test_the_webhook_examples(api, dispatch, receiver, tmp_path, monkeypatch):
    (script,) = examples("webhooks", "sh")
    made = await shell(script.replace("https://shop.example", receiver.url), api, tmp_path)
    dispatch.start()
    await admit_one(api)
    await deliveries(api, 1, "delivered")
    (call,), (shown,) = receiver.received, map(json.loads, examples("webhooks", "json"))
    assert (list(shown), list(shown["data"])) == (list(call.json), list(call.json["data"]))

    monkeypatch.setenv("WEBHOOK_SECRET", json.loads(made)["secret"])
    backend = {"__name__": "backend"}
    exec(examples("webhooks", "python")[0], backend)
    client = backend["app"].test_client()
    for body, status in [(call.body + b" ", 401), (call.body, 204), (call.body, 204)]:
        assert client.post(call.path, data=body, headers=call.headers).status_code == status
    assert list(backend["handled"].values()) == [call.json]


async def test_the_commands(api, dispatch, apns):
    await save_credentials(api, "apns")
    dispatch.start()
    await eventually(lambda: dispatch.sql("SELECT FROM dispatch_workers"))
    script = code_blocks("commands.md#deliveries", "sh")[0]
    for line in script.replace("my-shop", api.tenant.name).splitlines():
        result = await dispatch.command(*shlex.split(line)[1:])
        assert result.exit_code == 0, result.output
    assert len(apns.received) == 1


@pytest.mark.parametrize("name", DispatchSettings.model_fields)
def test_every_setting_is_listed_with_its_default(name):
    table = text_of("settings.md#dispatchers")
    (default,) = re.findall(rf"^\| `{name.upper()}` \| (?:`(.+?)`)?", table, re.MULTILINE)
    assert DispatchSettings(**{name: default or None}) == DispatchSettings()


async def test_the_web_push_and_mail_examples(api, tmp_path):
    (script,) = examples("web-push-and-e-mail", "sh")
    await shell(script.replace("smtp.shop.example", "127.0.0.1"), api, tmp_path)
    assert len(body_of(await api.get("/push/webpush"))["publicKey"]) == 87
    assert body_of(await api.get("/push/email"))["from"] == "Box office <queue@shop.example>"
