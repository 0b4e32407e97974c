"""Programs that people really call the API with, each on its default settings."""

import asyncio
import json
import subprocess

import pytest

from tests.support.api import Api, eventually
from tests.support.programs import require
from tests.support.stores import free_port

JAVA = """
import java.net.URI;
import java.net.http.*;

public class Call {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(words[0]))
            .header("Authorization", words[1]);
        if (words.length > 2) request.POST(HttpRequest.BodyPublishers.ofInputStream(
            () -> new java.io.ByteArrayInputStream(words[2].getBytes())));
        System.out.write(HttpClient.newHttpClient()
            .send(request.build(), HttpResponse.BodyHandlers.ofByteArray()).body());
    }
}
"""
NODE = """
const [url, authorization, body] = process.argv.slice(1);
const reply = await fetch(url, { method: body ? "POST" : "GET", headers: { authorization }, body });
process.stdout.write(Buffer.from(await reply.arrayBuffer()));
"""
PHP = """
$options = ['header' => "Authorization: $argv[2]\\r\\nContent-Type: application/json",
    'method' => isset($argv[3]) ? 'POST' : 'GET', 'content' => $argv[3] ?? '',
    'protocol_version' => 1.0];
echo file_get_contents($argv[1], false, stream_context_create(['http' => $options]));
"""


def command_of(client, folder, url, authorization, *body):
    program, *flags = client.split()
    header = f"--header=Authorization: {authorization}"
    (folder / "Call.java").write_text(JAVA)
    data = [word for text in body for word in ("--data", text)]
    words = {
        "curl": ["-sS", "--noproxy", "*", *flags, "-H", f"Authorization: {authorization}", *data],
        "wget": ["-qO-", "--no-proxy", header, *(f"--post-data={text}" for text in body)],
        "java": [folder / "Call.java"],
        "node": ["--input-type=module", "--eval", NODE],
        "php": ["-r", PHP],
    }[program]
    rest = [] if program in ("curl", "wget") else [authorization, *body]
    return [require(program), *words, url, *rest]


@pytest.mark.parametrize(
    "client",
    ["curl --compressed", "curl --http1.0 --raw", "curl --http2", "wget", "java", "node", "php"],
)
async def test_a_client_joins_and_downloads_the_export(api, service, tmp_path, client):
    async def call(path, *body):
        authorization = api.headers["authorization"]
        command = command_of(client, tmp_path, service.url + path, authorization, *body)
        options = {"stdout": subprocess.PIPE, "check": True, "timeout": 120}
        return (await asyncio.to_thread(subprocess.run, command, **options)).stdout

    queue_id, empty = await api.create_queue(), await api.create_queue()
    ticket = json.loads(await call(f"/queues/{queue_id}/tickets", '{"subject": "ana"}'))
    (joined, *_) = await api.events(queue_id, 1)
    assert (joined["data"]["ticketId"], joined["data"]["subject"]) == (ticket["id"], "ana")
    export = f"/queues/{empty}/tickets.csv"
    assert await call(export) == (await api.get(export)).content


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%d; location / { proxy_pass %s; proxy_http_version 1.0; } }
}
"""


async def test_nginx_passes_on_an_export_and_a_refusal(api, service, tmp_path):
    port, queue_id = free_port(), await api.create_queue()
    (tmp_path / "nginx.conf").write_text(NGINX % (port, service.url))
    command = [require("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            await eventually((tmp_path / "nginx.pid").exists)
            async with Api(f"http://127.0.0.1:{port}", api.tenant) as proxied:
                export = f"/queues/{queue_id}/tickets.csv"
                assert (await proxied.get(export)).content == (await api.get(export)).content
                assert (await proxied.post("/queues", content=bytes(900_000))).status_code == 413
        finally:
            nginx.terminate()
