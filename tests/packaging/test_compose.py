"""compose.yaml without a Docker engine: it is valid, and its commands work as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.packaging.checkout import CHECKOUT, DOCKERFILE
from tests.stores.embedded.users import eventually
from tests.support.deployment import Deployment
from tests.support.programs import require
from tests.support.stores import PostgresServer, free_port
from waiting_room.stores.embedded.programs import find_valkey
from waiting_room_admin.compose_secrets import generate


def configuration(folder, dot_env=None):
    shutil.copy(CHECKOUT / "compose.yaml", folder)
    if dot_env:
        (folder / ".env").write_text(dot_env)
    command = [require("docker-compose"), "--profile", "traefik", "config", "--format", "json"]
    done = subprocess.run(
        command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    return configuration(tmp_path_factory.mktemp("compose"))


def test_only_the_service_is_published_and_the_stores_keep_their_data(stack):
    services = stack["services"]
    assert [name for name, each in services.items() if "profiles" in each] == ["traefik"]
    assert [port["host_ip"] for port in services["waiting-room"]["ports"]] == ["127.0.0.1"]
    assert stack["networks"]["stores"]["internal"]
    for name in "postgres", "valkey":
        assert "ports" not in services[name]
        assert list(services[name]["networks"]) == ["stores"]
        assert name in [volume["source"] for volume in services[name]["volumes"]]
        assert services["waiting-room"]["depends_on"][name]["condition"] == "service_healthy"
    assert re.findall("^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001"]


def test_the_service_has_as_long_to_stop_as_the_guide_asks(stack):
    guide = (CHECKOUT / "docs/deployment.md").read_text()
    minutes, seconds = divmod(int(re.search(r"allow (\d+) s before SIGKILL", guide)[1]), 60)
    assert stack["services"]["waiting-room"]["stop_grace_period"] == f"{minutes}m{seconds}s"


def test_a_dot_env_file_moves_the_published_port_and_reaches_the_service(tmp_path):
    stack = configuration(tmp_path, "WAITING_ROOM_PORT=9000\nWAITING_ROOM_WORKERS=2\n")
    service = stack["services"]["waiting-room"]
    assert [(port["published"], port["target"]) for port in service["ports"]] == [("9000", 8080)]
    assert service["environment"]["WAITING_ROOM_PORT"] == "8080"
    assert service["environment"]["WAITING_ROOM_WORKERS"] == "2"


def test_secrets_are_made_once_and_differ_between_stacks(tmp_path, new_folder):
    def generated(folder):
        generate(folder)
        return {file.read_text() for file in folder.iterdir()}

    first = generated(tmp_path)
    assert generated(tmp_path) == first
    assert not generated(new_folder()) & first


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield
        finally:
            process.kill()


def succeeds(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, timeout=60).returncode == 0


def test_the_stacks_commands_work_together(stack, new_folder):
    """Loopback ports stand for the containers' addresses, and a folder for the secrets' volume."""
    services, folder, secrets = stack["services"], new_folder(), new_folder()
    valkey_port, traefik_port, programs = free_port(), free_port(), find_valkey().parent
    postgres = PostgresServer(folder)

    def local(words):
        places = {
            "/secrets": secrets,
            "/etc/traefik": folder,
            "$$": "$",
            "valkey-cli": f"{programs}/valkey-cli -p {valkey_port}",
            "valkey:6379": f"127.0.0.1:{valkey_port}",
            "@postgres/waiting_room": f"@127.0.0.1:{postgres.port}/postgres",
            "=:80": f"=127.0.0.1:{traefik_port}",
        }
        for there, here in places.items():
            words = [word.replace(there, str(here)) for word in words]
        return words

    assert succeeds(sys.executable, *local(services["secrets"]["command"])[1:])
    for file in secrets.glob("*_URL"):
        file.write_text(*local([file.read_text()]))
    [password_file] = local([services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]])
    postgres.password = Path(password_file).read_text().strip()
    variables = services["waiting-room"]["environment"]
    names = [name.removeprefix("WAITING_ROOM_").lower() for name in variables]
    settings = dict(zip(names, local(variables.values()), strict=True))
    del settings["port"]
    deployment = Deployment(folder, None, None, secret=None, **settings)

    with ExitStack() as started:
        started.enter_context(postgres)
        name, *options = local(services["valkey"]["command"])
        options += ["--bind", "127.0.0.1", "--port", str(valkey_port)]
        started.enter_context(running(programs / name, *options, cwd=folder))
        _, valkey_check = local(services["valkey"]["healthcheck"]["test"])
        eventually(lambda: succeeds("sh", "-c", valkey_check))
        _, name, *options = services["postgres"]["healthcheck"]["test"]
        assert succeeds(programs / name, *options, PGPORT=str(postgres.port))

        instance = deployment.instance()
        _, *check = json.loads(re.search(r'^ +CMD (\["python".*)', DOCKERFILE, re.MULTILINE)[1])
        assert not succeeds(sys.executable, *check, WAITING_ROOM_PORT=str(instance.port))
        started.enter_context(instance)
        eventually(lambda: succeeds(sys.executable, *check, WAITING_ROOM_PORT=str(instance.port)))

        guide = (CHECKOUT / "docs/deployment.md").read_text()
        words = re.search("exec waiting-room waiting-room (tenant:create .*)", guide)[1].split()
        api_key = json.loads(deployment.command(*words, "--json").stdout)["apiKey"]

        route = stack["configs"]["route"]["content"]
        (folder / "route.yaml").write_text(route.replace("http://waiting-room:8080", instance.url))
        started.enter_context(running(require("traefik"), *local(services["traefik"]["command"])))

        def lists_queues():
            headers = {"Host": "localhost", "Authorization": f"Bearer {api_key}"}
            with suppress(httpx.TransportError):
                url = f"http://127.0.0.1:{traefik_port}/queues"
                return httpx.get(url, headers=headers, trust_env=False, verify=False).is_success

        eventually(lists_queues)
