"""What the gate costs, since it carries every request of a site. Rounds are interleaved.

  yes      a live session at the gate, on an ordinary and an always-on queue, beside /access
  entry    a newcomer's two requests and their history, beside a batched join and its history
  nginx    what the nginx recipe adds to a request, on one connection

The gate's requests have a browser's headers and the site's own cookies, and no two in a row are for
the same visitor or the same page. Ratios are of the service's CPU, unless they say otherwise.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from bench.compare import Load, access_load, in_turn, join_load
from bench.harness.client import HOST, Client
from bench.harness.processes import cost_of, started, until
from bench.harness.report import BenchError, Options, Report, main, progress
from bench.harness.servers import Service, program, running_service
from bench.harness.wrk import repeat
from waiting_room.stores.embedded.server import free_port

RECIPE = Path(__file__).parent.parent / "integrations" / "proxies" / "nginx"
PAGES_PER_VISITOR = 5
NEWCOMERS = 100_000
OWN_COOKIES = "_ga=GA1.1.1234567890.1700000000; consent=necessary; sessionid=" + "s" * 32
BROWSER = (
    "Host: shop.example\r\n"
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\n"
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
    "Accept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-GB,en;q=0.5\r\n"
    "Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: same-origin\r\n"
    "Upgrade-Insecure-Requests: 1\r\n"
)


def question(queue_id: str, site_key: str, number: int, cookies: str = "") -> str:
    """As Caddy and Traefik ask, with every header of the visitor's."""
    return (
        f"GET /gate/{queue_id}?redirect=true HTTP/1.1\r\n{BROWSER}"
        f"Referer: https://shop.example/seats/{number - 1}\r\n{cookies}"
        f"X-Forwarded-For: {IPv4Address('10.0.0.0') + number}\r\nX-Forwarded-Host: shop.example\r\n"
        f"X-Forwarded-Method: GET\r\nX-Forwarded-Proto: https\r\n"
        f"X-Forwarded-Uri: /seats/{number}\r\nX-Waiting-Room-Key: {site_key}\r\n\r\n"
    )


async def new_site_key(service: Service) -> str:
    return str((await service.api("POST", "/keys", {"kind": "site"}))["key"])


async def sessions(service: Service, count: int, **settings: object) -> tuple[str, list[str]]:
    """A queue, and the `Cookie` header of each of its visitors."""
    queue_id = await service.create_queue(capacity=count + 1, **settings)
    tickets = await service.join_many(queue_id, count)
    await service.history_caught_up(queue_id)
    cookie = f"Cookie: {OWN_COOKIES}; wr_session_{queue_id}=%s\r\n"
    return queue_id, [cookie % ticket["sessionToken"] for ticket in tickets]


async def yes_load(service: Service, options: Options, **settings: object) -> Load:
    queue_id, cookies = await sessions(service, options.tokens, **settings)
    ask = partial(question, queue_id, await new_site_key(service))
    requests = [ask(number, each) for number, each in enumerate(cookies * PAGES_PER_VISITOR)]

    async def load(seconds: int) -> tuple[int, int]:
        return repeat(service.client.port, requests, expect=200, seconds=seconds)

    return load


async def entry_load(service: Service) -> Load:
    site_key = await new_site_key(service)

    async def load(seconds: int) -> tuple[int, int]:
        queue_id = await service.create_queue(capacity=10**6, alwaysOn=True)
        requests = [question(queue_id, site_key, number) for number in range(NEWCOMERS)]
        port = service.client.port
        _, wrong = repeat(port, requests, expect=200, seconds=seconds, returns_cookies=True)
        entered = (await service.stats(queue_id))["active"]
        await service.history_caught_up(queue_id)
        return entered, wrong

    return load


async def ratios(
    service: Service, loads: dict[str, tuple[Load, float | None]], options: Options, report: Report
) -> None:
    """The first load is the unit. Each other has the most that it may cost in that unit."""
    unit = next(iter(loads))
    for load, _ in loads.values():
        await load(options.seconds)
    for number in range(options.rounds):
        progress(f"{unit}: round {number + 1} of {options.rounds}")
        own, overall = {}, {}
        for name in in_turn(loads, number):
            with cost_of(service.own, service.stores) as cost:
                right, wrong = await loads[name][0](options.seconds)
            if wrong or not right:
                raise BenchError(f"{name}: {right} right replies, and {wrong} others")
            own[name] = cost.own_seconds / right
            overall[name] = (cost.own_seconds + cost.stores_seconds) / right
            report.add(name, own[name] * 1e6, "µs")
        for name, (_, limit) in list(loads.items())[1:]:
            label = f"{name} / {unit}"
            report.add(label, own[name] / own[unit], "times", at_most=limit)
            report.add(f"{label}, stores counted", overall[name] / overall[unit], "times")


async def yes(service: Service, options: Options, report: Report) -> None:
    always_on = await yes_load(service, options, alwaysOn=True, sessionIdleSeconds=3600)
    loads = {
        "/access": (await access_load(service, options), None),
        "a yes at the gate": (await yes_load(service, options), 1.5),
        "a yes on an always-on queue": (always_on, 2),
    }
    await ratios(service, loads, options, report)


async def entry(service: Service, options: Options, report: Report) -> None:
    loads = {
        "a join": (await join_load(service, options), None),
        "a newcomer's entry": (await entry_load(service), 3.0),
    }
    await ratios(service, loads, options, report)


def write_nginx_files(folder: Path, queue_id: str, ports: dict[int, int]) -> None:
    """The recipe as it is, in front of a site that costs next to nothing."""
    shutil.copytree(RECIPE, folder, dirs_exist_ok=True)
    site = (folder / "site.conf").read_text().replace("q0123456789abcdef", queue_id)
    site = site.replace("listen 80", f"listen {HOST}:80")
    for sample, port in ports.items():
        site = site.replace(f"{HOST}:{sample};", f"{HOST}:{port};")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {site}\n"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen {HOST}:{ports[8000]}; return 200 page; }} }}"
    )


async def nginx(service: Service, options: Options, report: Report) -> None:
    queue_id, cookies = await sessions(service, 100, alwaysOn=True)
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="waiting-room-bench-") as name:
        folder, client = Path(name), Client(port)
        write_nginx_files(
            folder, queue_id, {80: port, 8080: service.client.port, 8000: free_port()}
        )

        async def is_listening() -> bool:
            with suppress(OSError):
                return (await client.send("GET", "/assets/")).status == 200
            return False

        command = [program("nginx"), "-p", name, "-c", "nginx.conf", "-e", "stderr"]
        with started(command, os.environ, folder / "log"):
            await until("nginx", is_listening, 30)
            client.close()
            for number in range(options.rounds):
                micros = {}
                for path in in_turn(["/assets/page", "/page"], number):
                    requests = [f"GET {path} HTTP/1.1\r\n{BROWSER}{each}\r\n" for each in cookies]
                    seconds = options.seconds
                    right, wrong = repeat(
                        port, requests, expect=200, seconds=seconds, connections=1
                    )
                    if wrong or not right:
                        raise BenchError(f"{path}: {right} right replies, and {wrong} others")
                    micros[path] = seconds / right * 1e6
                report.add("an unguarded request through nginx", micros["/assets/page"], "µs")
                report.add("the gate adds", micros["/page"] - micros["/assets/page"], "µs")


async def gate(options: Options, report: Report) -> None:
    parts = {"yes": yes, "entry": entry, "nginx": nginx}
    for part in options.parts.split(","):
        if part not in parts:
            raise BenchError(f"--parts takes yes, entry and nginx, not {part!r}")
        async with running_service(without=options.without) as service:
            await parts[part](service, options, report)


if __name__ == "__main__":
    main(
        gate,
        parts=("yes,entry,nginx",) * 2,
        rounds=(5, 1),
        seconds=(3, 1),
        tokens=(10_000, 500),
        without=("", ""),
    )
