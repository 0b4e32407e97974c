"""The examples of the client's guide and of the guide for apps, run against the real service."""

import json
from pathlib import Path

import pytest

from tests.support.api import body_of
from tests.support.guides import code_blocks
from tests.support.identity_host import IdentityHost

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
        assert.equal((await service.access(token)).status, 200);
        await room.leave();
        assert.deepEqual(await until(() => shown.end), ["cancelled", "left"]);
    """
    run(before, code_blocks("javascript-client.md", "js")[0], after)


def test_a_queue_that_is_not_open(run):
    before = """
        const opensAtMs = Date.now() + 3_600_000;
        const queueId = await service.createQueue({ opensAt: new Date(opensAtMs) });
        const showCountdown = screen("countdown");
    """
    after = "assert.equal(Date.parse(shown.countdown[0]), opensAtMs);"
    run(before, code_blocks("javascript-client.md", "js")[1], after)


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
        const { subject } = await (await service.access(shown.ticket[0].sessionToken)).json();
        assert.deepEqual([subject, await service.joinsOf(queueId)], ["fan-1", 1]);
        room.stop();
    """
    with IdentityHost() as keycloak:
        (config,) = code_blocks("mobile-apps.md", "json")
        config = config.replace("https://login.example/realms/club", keycloak.issuer)
        body_of(await api.put("/identity", json=json.loads(config)))
        (example,) = code_blocks("mobile-apps.md", "js")
        tokens = {"UNMAPPED_TOKEN": keycloak.token(aud="account"), "MAPPED_TOKEN": keycloak.token()}
        run(before, example, after, **tokens)
