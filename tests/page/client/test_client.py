"""Runs the client's own tests under Node, and checks its types against what really happens."""

import json
import re
from pathlib import Path

from tests.support.api import body_of
from tests.support.browser import node_module
from tests.support.guides import code_blocks

HERE = Path(__file__).parent
MEMBERS = """
import * as client from "waiting-room-client";
const room = new client.WaitingRoom({ baseUrl: "https://queue.test", queueId: "q1" });
const methods = Object.getOwnPropertyNames(client.WaitingRoom.prototype);
const isPublic = (name) => name !== "constructor" && !name.startsWith("_");
const members = [...Object.keys(room), ...methods].filter(isPublic);
console.log(JSON.stringify([Object.keys(client), members]));
"""
AROUND_THE_EXAMPLES = """
declare const baseUrl: string, queueId: string, publishableKey: string;
declare function showPlace(position: number | null, seconds: number | null): void;
declare function showCheckout(token: string | null): void;
declare function showEnd(status: string, reason: string | null): void;
declare function showCountdown(opensAt: string | null, now: string): void;
"""


def assert_all_passed(report):
    totals = dict(re.findall(r"^# (\w+) (\d+)$", report, re.MULTILINE))
    assert int(totals["pass"]) == int(totals["tests"]) > 0, report


def test_on_a_scripted_network(node):
    assert_all_passed(node("--test-reporter=tap", HERE / "timing.test.js"))


def test_against_the_service(node, backend_environment):
    assert_all_passed(node("--test-reporter=tap", HERE / "service.test.js", **backend_environment))


async def test_the_types_match_the_code_the_service_and_the_guide(node, project, api):
    queue_id = await api.create_queue()
    ticket = await api.join(queue_id)
    del ticket["ticketToken"]
    status = body_of(await api.get(f"/queues/{queue_id}/status"))
    await api.change(queue_id, challenge_difficulty=1)
    challenge = body_of(await api.get(f"/queues/{queue_id}/challenge"))
    exported, members = json.loads(node("--input-type=module", "--eval", MEMBERS))
    # A literal may neither lack a declared member nor have another.
    (project / "facts.ts").write_text(f"""
        import * as client from "waiting-room-client";
        import {{ solve }} from "waiting-room-client/solver";
        const ticket: client.Ticket = {json.dumps(ticket)};
        const status: client.QueueStatus = {json.dumps(status)};
        const exported: Record<keyof typeof client, null> = {json.dumps(dict.fromkeys(exported))};
        const own: Record<keyof client.WaitingRoom, null> = {json.dumps(dict.fromkeys(members))};
        const challenge = {json.dumps(challenge)};
        const solution: string = await solve(challenge);
        const options = {{ baseUrl: "", queueId: "", storage: localStorage, WebSocket, fetch }};
        // @ts-expect-error There is no such event.
        new client.WaitingRoom(options).on("admitted", () => {{}});
    """)
    (project / "around.d.ts").write_text(AROUND_THE_EXAMPLES)
    for number, example in enumerate(code_blocks("clients.md#the-javascript-client", "js")):
        (project / f"example{number}.ts").write_text(example)

    flags = "--strict --noEmit --skipDefaultLibCheck --module nodenext --lib es2022,dom"
    node(node_module("typescript/bin/tsc"), *flags.split(), *project.glob("*.ts"))
