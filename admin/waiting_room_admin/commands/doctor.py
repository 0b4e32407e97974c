"""`doctor`."""

import asyncio
import resource
from functools import partial

import typer

from waiting_room.runtime.listeners import raise_open_file_limit
from waiting_room.services import Services
from waiting_room.settings import Settings
from waiting_room.stores.embedded import folder
from waiting_room.stores.embedded.lease import Lease
from waiting_room.stores.embedded.stores import embedded_stores
from waiting_room_admin.command_line import AsJson, DataDir, with_services
from waiting_room_admin.doctor.binding_checks import check_binding
from waiting_room_admin.doctor.findings import Finding, judge
from waiting_room_admin.doctor.history_checks import check_history
from waiting_room_admin.doctor.postgres_checks import check_postgres
from waiting_room_admin.doctor.valkey_checks import check_valkey
from waiting_room_admin.terminal import print_columns, print_json

commands = typer.Typer()

MIN_OPEN_FILES = 65_536


@commands.command("doctor")
def doctor(as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """Check the stores, clocks and limits, and say how to fix them."""
    examine = partial(_examine, Settings.load(data_dir=data_dir))
    findings = with_services(examine, data_dir, prepared=False)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        rows: list[tuple[str, str, str]] = []
        for finding in findings:
            rows.append((finding.status, finding.check, finding.found))
            if finding.fix:
                rows.append(("", "", f"Fix: {finding.fix}"))
        print_columns(rows)
    if any(finding.status == "failure" for finding in findings):
        raise typer.Exit(1)


async def _examine(configured: Settings, services: Services) -> list[Finding]:
    of_valkey, of_postgres = await asyncio.gather(
        check_valkey(services.valkey), check_postgres(services.database, services.keyring)
    )
    findings = [*of_valkey, *of_postgres, _check_open_files(services.settings.workers)]
    answering = {each.check for each in findings if each.status == "ok"}
    if answering >= {"Valkey", "Postgres"}:
        findings += await check_binding(services)
    if answering >= {"Valkey", "Postgres", "Migrations"}:
        findings += await check_history(services)
    causes = _start_failures(configured)
    fix = "Remove that cause. The server is started again every second."
    return [
        each._replace(found=causes[each.check], fix=fix)
        if each.status == "failure" and each.check in causes
        else each
        for each in findings
    ]


def _start_failures(settings: Settings) -> dict[str, str]:
    """By name, why each embedded store that crashed has not come back."""
    data_dir = folder.locate(settings.data_dir)
    leases = (Lease(kind, data_dir) for kind in embedded_stores(settings).values())
    return {lease.kind.name: cause for lease in leases if (cause := lease.failure())}


def _check_open_files(workers: int) -> Finding:
    raise_open_file_limit()  # as `serve` does
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return judge(
        "Open files",
        f"{limit:,} for each worker, {limit * workers:,} in all",
        limit * workers >= MIN_OPEN_FILES,
        "warning",
        "Each socket takes one. Raise the hard limit: `LimitNOFILE=1048576` under systemd, "
        "`--ulimit nofile=1048576` under Docker. Or run more workers.",
    )
