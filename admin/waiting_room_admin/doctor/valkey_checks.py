"""Whether Valkey answers, and whether it would keep the line."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from waiting_room.stores.valkey import ValkeyClient, ValkeyUnavailable
from waiting_room.stores.valkey.requirements import (
    EVICTION_FIX,
    RIGHTS_FIX,
    UNREACHABLE_FIX,
    Primary,
    probe,
)
from waiting_room_admin.doctor.findings import Finding, judge, judge_clock

MAX_SHARE = 0.8
MIB = 2**20


async def check_valkey(valkey: ValkeyClient) -> list[Finding]:
    asked_at = time.time()
    try:
        primaries = await probe(valkey)
    except ValkeyUnavailable as error:
        return [Finding("Valkey", "failure", error.cause, UNREACHABLE_FIX)]
    answered_at, syncs = time.time(), {}
    with suppress(ValkeyUnavailable):
        replies = await valkey.on_each_primary("CONFIG", "GET", "appendfsync")
        syncs = {str(address): reply[1].decode() for address, reply in replies.items() if reply}
    return [
        each._replace(found=f"{primary.address}: {each.found}") if len(primaries) > 1 else each
        for primary in primaries
        for each in _check_primary(primary, syncs.get(primary.address), asked_at, answered_at)
    ]


def _check_primary(
    primary: Primary, appendfsync: str | None, asked_at: float, answered_at: float
) -> Iterator[Finding]:
    if refused := " or ".join(primary.refused):
        yield Finding("Valkey", "failure", f"scripts may not call {refused}", RIGHTS_FIX)
        return
    info = primary.info
    yield Finding(
        "Valkey", "ok", f"version {info.get('valkey_version') or info.get('redis_version')}"
    )
    yield _check_persistence(info, appendfsync)
    policy = f"maxmemory-policy {primary.policy}"
    yield judge("Valkey eviction", policy, not primary.may_evict, "failure", EVICTION_FIX)
    yield _check_memory(info)
    yield judge_clock("Valkey", primary.time, asked_at, answered_at)


def _check_persistence(info: Mapping[str, str], appendfsync: str | None) -> Finding:
    check = "Valkey persistence"
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        fix = "Free space on Valkey's disk. Its log has the cause."
        return Finding(check, "failure", "the last write to disk failed", fix)
    if info.get("aof_enabled") != "1":
        fix = "Set `appendonly yes`. Without it, every restart rebuilds the queues from history."
        return Finding(check, "warning", "the append-only file is off", fix)
    if appendfsync is None:
        return Finding(check, "ok", "the append-only file is on (CONFIG is refused)")
    return judge(
        check,
        f"the append-only file is on, appendfsync {appendfsync}",
        appendfsync != "no",
        "warning",
        "Set `appendfsync everysec`, so that a power cut loses a second at most.",
    )


def _check_memory(info: Mapping[str, str]) -> Finding:
    used, limit = int(info.get("used_memory", 0)), int(info.get("maxmemory", 0))
    return judge(
        "Valkey memory",
        f"{used // MIB:,} MiB used, " + (f"of {limit // MIB:,} MiB" if limit else "no limit"),
        not limit or used < MAX_SHARE * limit,
        "failure" if used >= limit else "warning",
        "Raise `maxmemory`. Joins are refused while it is full.",
    )
