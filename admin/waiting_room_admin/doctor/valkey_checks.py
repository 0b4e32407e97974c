"""Whether Valkey answers, and whether it would keep the line."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from waiting_room.capacity.control import QUEUES_KEY
from waiting_room.valkey_client import Script, ValkeyClient, ValkeyUnavailable
from waiting_room_admin.doctor.findings import Finding, judge, judge_clock

PROBE = Script((Path(__file__).parent / "probe.lua").read_text())
PATIENCE_SECONDS = 5
FULLEST_SHARE = 0.8
MIB = 2**20


async def check_valkey(valkey: ValkeyClient) -> list[Finding]:
    asked_at = time.time()
    try:
        text, (seconds, microseconds) = await valkey.run(
            PROBE, [QUEUES_KEY], timeout_seconds=PATIENCE_SECONDS
        )
    except ValkeyUnavailable as error:
        fix = (
            "Start Valkey (or Redis 7 or newer) and check WAITING_ROOM_VALKEY_URL. It must name "
            "a primary, with a user who may run EVAL, INFO and TIME."
        )
        return [Finding("Valkey", "failure", error.cause, fix)]
    clock = judge_clock("Valkey", int(seconds) + int(microseconds) / 1e6, asked_at, time.time())
    info = dict(line.split(":", 1) for line in text.decode().splitlines() if ":" in line)
    version = info.get("valkey_version") or info.get("redis_version")
    return [
        Finding("Valkey", "ok", f"version {version}"),
        await _check_persistence(valkey, info),
        *_check_memory(info),
        clock,
    ]


async def _check_persistence(valkey: ValkeyClient, info: Mapping[str, str]) -> Finding:
    check = "Valkey persistence"
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        fix = "Free space on Valkey's disk. Its log has the cause."
        return Finding(check, "failure", "the last write to disk failed", fix)
    if info.get("aof_enabled") != "1":
        fix = "Set `appendonly yes`. Without it, every restart rebuilds the queues from history."
        return Finding(check, "warning", "the append-only file is off", fix)
    try:
        reply = await valkey.command("CONFIG", "GET", "appendfsync")
    except ValkeyUnavailable:
        return Finding(check, "ok", "the append-only file is on (CONFIG is refused)")
    return judge(
        check,
        f"the append-only file is on, appendfsync {reply[1].decode()}",
        reply[1] != b"no",
        "warning",
        "Set `appendfsync everysec`, so that a power cut loses a second at most.",
    )


def _check_memory(info: Mapping[str, str]) -> Iterator[Finding]:
    policy = info.get("maxmemory_policy", "not reported")
    yield judge(
        "Valkey eviction",
        f"maxmemory-policy {policy}",
        policy == "noeviction",
        "failure",
        "Set `maxmemory-policy noeviction`. Any other policy may drop a part of a live queue.",
    )
    used, limit = int(info.get("used_memory", 0)), int(info.get("maxmemory", 0))
    yield judge(
        "Valkey memory",
        f"{used // MIB:,} MiB used, " + (f"of {limit // MIB:,} MiB" if limit else "no limit"),
        not limit or used < FULLEST_SHARE * limit,
        "failure" if used >= limit else "warning",
        "Raise `maxmemory`. Joins are refused while it is full.",
    )
