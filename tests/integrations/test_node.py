"""What only the Node package has: its options and its types."""

import subprocess

import pytest

from tests.integrations.servers import install_node_package
from tests.support.browser import node_module
from tests.support.programs import require

MISTAKES = """
import assert from "node:assert";
import { requireSession } from "waiting-room-middleware/fastify";

const good = { url: "http://127.0.0.1:9", queue: "q0123456789abcdef" };
for (const mistake of [
  { url: undefined }, { url: "localhost:8080" }, { queue: undefined }, { queue: "" },
  { subject: "ana" }, { failOpen: "false" }, { refusalStatus: 200 }, { timeoutMs: 0.5 },
  { queueId: "q0123456789abcdef" }, { url: "https://ana:secret@room.example" },
  { publicUrl: "https://room.example/admin#/queues" }, { siteUrl: "https://shop.example/?a" },
  { siteKey: "wr_sk_secret" }, { clientAddress: "203.0.113.7" },
]) {
  assert.throws(() => requireSession({ ...good, ...mistake }), RegExp(Object.keys(mistake)[0]));
}

const web = await import("waiting-room-middleware/web");
assert.throws(() => web.requireSession({ ...good, siteKey: "wr_site_0" }), /clientAddress/);

const reply = {
  code: (status) => Object.assign(reply, { status }), header: () => reply, send() {},
};
const misspelt = requireSession({ ...good, queue: (request) => request.params.macth });
await misspelt({ method: "GET", headers: {}, originalUrl: "/", params: {} }, reply);
assert.equal(reply.status, 404);
"""

TYPED_SITE = """
import express from "express";
import fastify from "fastify";
import { requireSession } from "waiting-room-middleware/express";
import { requireSession as hook } from "waiting-room-middleware/fastify";
import { requireSession as onTheWeb } from "waiting-room-middleware/web";

const guard = requireSession({ url: "", queue: (request) => request.get("match") ?? null });
express().get("/", guard, (request, response) => response.send(request.waitingRoom?.ticketId));
const onRequest = hook({ url: "", queue: "q", subject: async (request) => request.id });
fastify().get("/", { onRequest }, async (request) => request.waitingRoom?.subject);
const web = onTheWeb({ url: "", queue: "q", clientAddress: ({ headers }) => headers.get("a") });
const reply: Response = await web(new Request(""), (session) => Response.json(session?.subject));
// @ts-expect-error: a queue is required
requireSession({ url: "" });
"""


@pytest.fixture
def node(tmp_path):
    install_node_package(tmp_path)

    def run(*arguments):
        result = subprocess.run([require("node"), *arguments], cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, (result.stdout + result.stderr).decode()

    return run


def test_a_mistake_in_the_options_never_opens_the_site(node):
    node("--input-type=module", "--eval", MISTAKES)


def test_the_types_fit_each_framework(node, tmp_path):
    (tmp_path / "site.mts").write_text(TYPED_SITE)
    flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"]
    node(node_module("typescript/bin/tsc"), *flags, "site.mts")
