"""The examples of docs/clients.md, run against the real service."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.guides import code_blocks
from tests.support.identity_host import IdentityHost
from tests.support.programs import require

PRELUDE = f"""
import assert from "node:assert/strict";
import * as service from "{(Path(__file__).parent / "backend.js").as_uri()}";
const {{ baseUrl, publishableKey, until }} = service;
const shown = {{}};
const screen = (name) => (...facts) => (shown[name] = facts);
"""
NATIVE_MODULES = {
    "react-native-get-random-values": "",
    "@react-native-async-storage/async-storage": """
        const items = new Map();
        export default {
          getItem: async (key) => items.get(key) ?? null,
          setItem: async (key, value) => void items.set(key, value),
        };""",
    "react-native": """
        export const AppState = {
          addEventListener: (event, listener) => (AppState[event] = listener),
        };""",
}


@pytest.fixture
def run(node, project, backend_environment):
    def run_between(before, example, after, **environment):
        (project / "example.js").write_text(PRELUDE + before + example + after)
        node("example.js", **backend_environment, **environment)

    return run_between


def test_waiting_for_a_turn(run):
    before = """
        globalThis.WebSocket = (await import("ws")).default;
        const queueId = await service.createQueue();
        const [showPlace, showCheckout, showEnd] = ["place", "checkout", "end"].map(screen);
    """
    after = """
        assert.equal((await until(() => shown.place))[0], 1);
        await service.change(queueId, { capacity: 1 });
        const [token] = await until(() => shown.checkout);
        assert.equal((await service.access(token, queueId)).status, 200);
        await room.leave();
        assert.deepEqual(await until(() => shown.end), ["cancelled", "left"]);
    """
    run(before, code_blocks("clients.md#the-javascript-client", "js")[0], after)


def test_a_queue_that_is_not_open(run):
    before = """
        const opensAtMs = Date.now() + 3_600_000;
        const queueId = await service.createQueue({ opensAt: new Date(opensAtMs) });
        const showCountdown = screen("countdown");
    """
    after = "assert.equal(Date.parse(shown.countdown[0]), opensAtMs);"
    run(before, code_blocks("clients.md#the-javascript-client", "js")[1], after)


async def test_an_app_whose_users_sign_in_with_keycloak(run, project, api):
    for name, source in NATIVE_MODULES.items():
        folder = project / "node_modules" / name
        folder.mkdir(parents=True)
        (folder / "package.json").write_text('{"type": "module", "exports": "./index.js"}')
        (folder / "index.js").write_text(source)
    before = """
        const queueId = await service.createQueue({ joinPolicy: "identified" });
        const [userId, installationId, pushToken] = ["fan-1", "phone-1", "push-token"];
        const [showTicket, onJoinPressed] = ["ticket", "button"].map(screen);
        let accessToken = process.env.UNMAPPED_TOKEN;
        const freshAccessToken = async () => accessToken;
    """
    after = """
        const [press] = shown.button;
        await assert.rejects(press(), { code: "invalid_identity", message: /another audience/ });
        accessToken = process.env.MAPPED_TOKEN;
        await press();
        await press();
        assert.equal(shown.ticket[0].position, 1);

        await service.change(queueId, { capacity: 1 });
        await until(() => (AppState.change("active"), shown.ticket[0].status === "admitted"));
        const access = await service.access(shown.ticket[0].sessionToken, queueId);
        const { subject } = await access.json();
        assert.deepEqual([subject, await service.joinsOf(queueId)], ["fan-1", 1]);
        room.stop();
    """
    with IdentityHost() as keycloak:
        require("curl"), require("jq")
        values = {"URL": api.url, "API_KEY": api.tenant.api_key, "REALM": keycloak.issuer}
        naming_the_provider = ["sh", "-ec", *code_blocks("fairness.md#identity", "sh")]
        subprocess.run(naming_the_provider, env=os.environ | values, check=True, timeout=60)
        (example,) = code_blocks("clients.md#mobile-apps", "js")
        tokens = {"UNMAPPED_TOKEN": keycloak.token(aud="account"), "MAPPED_TOKEN": keycloak.token()}
        run(before, example, after, **tokens)
