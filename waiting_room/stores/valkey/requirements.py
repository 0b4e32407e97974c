"""What every primary must offer. `serve`, the commands and `doctor` all judge by this."""

from pathlib import Path
from typing import NamedTuple

from waiting_room.errors import SetupError
from waiting_room.stores.valkey.client import ValkeyClient

PROBE = (Path(__file__).parent / "probe.lua").read_text()
PATIENCE_SECONDS = 5
UNREACHABLE_FIX = (
    "Start Valkey (or Redis 7 or newer) and check WAITING_ROOM_VALKEY_URL. It must name "
    "a primary, with a user who may run EVAL, INFO and TIME."
)
RIGHTS_FIX = (
    "Give the user `~wr:* &wr:* +@all -@admin -@dangerous +info`, or use a host that allows "
    "this in scripts."
)
EVICTION_FIX = (
    "Set `maxmemory-policy noeviction`. Any other policy may drop a part of a live queue."
)


class UnfitValkey(SetupError):
    pass


class Primary(NamedTuple):
    address: str
    refused: list[str]
    """The commands that its scripts may not call. If there are any, nothing else is known."""
    info: dict[str, str]
    time: float

    @property
    def policy(self) -> str:
        # From INFO, since many hosts block CONFIG.
        return self.info.get("maxmemory_policy", "not reported")

    @property
    def may_evict(self) -> bool:
        return self.policy != "noeviction"


async def probe(valkey: ValkeyClient, *sections: str) -> list[Primary]:
    # By its key, this also finds a cluster behind the plain scheme.
    await valkey.require_primary(PATIENCE_SECONDS)
    replies = await valkey.on_each_primary(
        "EVAL", PROBE, 0, *sections, timeout_seconds=PATIENCE_SECONDS
    )
    return [
        Primary(
            str(address),
            [name.decode() for name in refused],
            dict(line.split(":", 1) for line in text.decode().splitlines() if ":" in line),
            int(seconds) + int(microseconds) / 1e6,
        )
        for address, (refused, text, (seconds, microseconds)) in replies.items()
    ]


async def require_fit(valkey: ValkeyClient) -> None:
    for primary in await probe(valkey, "memory"):
        server = f"Valkey at {primary.address}"
        if refused := " or ".join(primary.refused):
            raise UnfitValkey(f"{server} does not let scripts call {refused}. {RIGHTS_FIX}")
        if primary.may_evict:
            raise UnfitValkey(
                f"{server} may evict keys: its maxmemory-policy is {primary.policy}. {EVICTION_FIX}"
            )
