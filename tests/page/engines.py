"""Debian's Firefox and WebKit, each driven by its own protocol. Playwright needs its own builds.

Each gives a function that opens an address, and one that evaluates an expression in the page.
"""

import asyncio
import itertools
import json
import os
import signal
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx
from websockets.asyncio.client import connect

from tests.support.api import eventually
from tests.support.programs import require
from tests.support.stores import free_port

START_SECONDS = 90


@contextmanager
def running(folder, *command, environment=(), **options):
    """With a home of its own. Its helpers end with it."""
    homes = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(folder))
    with subprocess.Popen(
        command,
        env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **homes, **dict(environment)},
        start_new_session=True,
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


async def listening(port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    await eventually(accepts, START_SECONDS)


def write_firefox_profile(folder, dead_port):
    """Whatever Firefox fetches for itself goes to a proxy that is not there."""
    preferences = {
        "network.proxy.type": 1,
        **{f"network.proxy.{kind}": "127.0.0.1" for kind in ["http", "ssl"]},
        **{f"network.proxy.{kind}_port": dead_port for kind in ["http", "ssl"]},
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "datareporting.policy.dataSubmissionEnabled": False,
        "datareporting.healthreport.uploadEnabled": False,
    }
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items())
    (folder / "user.js").write_text("\n".join(lines))


@asynccontextmanager
async def firefox(folder):
    program, port, numbers = require("firefox-esr", "firefox"), free_port(), itertools.count(1)
    write_firefox_profile(folder, free_port())
    flags = ["--headless", "--profile", folder, "--remote-debugging-port", str(port)]
    with running(folder, program, *flags):
        await listening(port)
        async with connect(f"ws://127.0.0.1:{port}/session", proxy=None) as bidi:

            async def call(method, **params):
                await bidi.send(
                    json.dumps({"id": next(numbers), "method": method, "params": params})
                )
                return json.loads(await asyncio.wait_for(bidi.recv(), START_SECONDS)).get("result")

            await call("session.new", capabilities={})
            context = (await call("browsingContext.create", type="tab"))["context"]

            async def evaluate(expression):
                asked = {"expression": expression, "target": {"context": context}}
                result = await call("script.evaluate", **asked, awaitPromise=False)
                return (result or {}).get("result", {}).get("value")

            yield lambda url: call("browsingContext.navigate", context=context, url=url), evaluate


@asynccontextmanager
async def webkit(folder):
    driver, display_server, port = require("WebKitWebDriver"), require("Xvfb"), free_port()
    flags = ["-displayfd", "1", "-nolisten", "tcp"]
    with running(folder, display_server, *flags, stdout=subprocess.PIPE, text=True) as display:
        environment = {
            "DISPLAY": f":{display.stdout.readline().strip()}",
            "NO_AT_BRIDGE": "1",
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        with running(folder, driver, f"--port={port}", environment=environment):
            await listening(port)
            async with httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{port}", timeout=START_SECONDS, trust_env=False
            ) as http:
                opened = (await http.post("/session", json={"capabilities": {}})).json()
                session = f"/session/{opened['value']['sessionId']}"

                async def evaluate(expression):
                    asked = {"script": f"return {expression}", "args": []}
                    reply = await http.post(f"{session}/execute/sync", json=asked)
                    return reply.json()["value"] if reply.is_success else None

                yield lambda url: http.post(f"{session}/url", json={"url": url}), evaluate
