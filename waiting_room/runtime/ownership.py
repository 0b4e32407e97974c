"""Whether the two stores and the secrets are those of one deployment."""

import secrets
from pathlib import Path

from waiting_room.capacity.control import QUEUES_KEY
from waiting_room.capacity.scripts import HEARTBEAT_KEY
from waiting_room.dispatchers.resealing import reseal
from waiting_room.errors import SetupError
from waiting_room.stores.binding import (
    Binding,
    read_postgres,
    read_valkey,
    write_postgres,
    write_valkey,
)
from waiting_room.stores.postgres.database import Database
from waiting_room.stores.valkey import BINDING_KEY, ValkeyClient
from waiting_room.stores.valkey.requirements import PATIENCE_SECONDS
from waiting_room.tenants.mirror import mirror_key
from waiting_room.tenants.registry import has_any_tenant
from waiting_room.tokens import Keyring

NEIGHBOUR = (Path(__file__).parent / "lua" / "neighbour.lua").read_text()
MAX_TENANTS_COMPARED = 1000


class Mismatch(SetupError):
    def __init__(self, found: str, fix: str) -> None:
        super().__init__(f"{found}. {fix}")
        self.found, self.fix = found, fix


class ForeignStores(Mismatch):
    def __init__(self) -> None:
        super().__init__(
            "Valkey belongs to another deployment than the database does",
            "Check WAITING_ROOM_VALKEY_URL and WAITING_ROOM_DATABASE_URL, and give each deployment "
            "a Valkey server of its own. If the other is gone for good, empty Valkey (FLUSHDB).",
        )


class UnknownSecret(Mismatch):
    def __init__(self) -> None:
        super().__init__(
            "WAITING_ROOM_SECRET is not the secret of these stores",
            "Look for quotes or a line ending around it. To change it, put the one in use in "
            "WAITING_ROOM_PREVIOUS_SECRETS. If that is lost, run `waiting-room secret:reset`.",
        )


async def check_pair(valkey: ValkeyClient, database: Database) -> Binding | None:
    """What the stores say together, or None if neither is bound. It changes nothing."""
    # Valkey is written last and read first, so another instance's binding is never seen by half.
    in_valkey = await read_valkey(valkey)
    in_postgres = await read_postgres(database)
    if in_valkey is None:
        await check_unbound_valkey(valkey, database)
        return in_postgres
    await _check_alone(valkey, BINDING_KEY)
    if in_postgres is None:
        # It is ours if it has come back from a time before the binding.
        if not await has_any_tenant(database, await tenants_in(valkey)):
            raise ForeignStores
    elif in_postgres.deployment_id != in_valkey.deployment_id:
        raise ForeignStores
    return in_valkey.merged(in_postgres)


async def check_unbound_valkey(valkey: ValkeyClient, database: Database) -> None:
    """It is empty, or was filled by a release that binds nothing. Then its tenants tell whose."""
    await _check_alone(valkey, BINDING_KEY, HEARTBEAT_KEY, QUEUES_KEY)
    tenant_ids = await tenants_in(valkey)
    if tenant_ids and not await has_any_tenant(database, tenant_ids):
        raise ForeignStores


async def _check_alone(valkey: ValkeyClient, *signs: str) -> None:
    found = await valkey.on_each_primary(
        "EVAL", NEIGHBOUR, 0, valkey.database_number, *signs, timeout_seconds=PATIENCE_SECONDS
    )
    for number in filter(None, found.values()):
        raise Mismatch(
            f"Database {int(number)} of this Valkey server holds another deployment, and Pub/Sub "
            "ignores database numbers",
            "Give each deployment a server of its own. If the other one is gone for good, empty "
            "that database (FLUSHDB).",
        )


async def tenants_in(valkey: ValkeyClient) -> list[str]:
    keys = await valkey.keys_like(mirror_key("*"), MAX_TENANTS_COMPARED)
    return [key.decode().removeprefix(mirror_key("")) for key in keys]


def require_known(keyring: Keyring, secret_ids: frozenset[str]) -> None:
    if secret_ids.isdisjoint(keyring.keys("encryption")):
        raise UnknownSecret


async def check_secrets(database: Database, keyring: Keyring, binding: Binding | None) -> None:
    if binding:
        require_known(keyring, binding.secret_ids)
        return
    readable, unreadable = await reseal(database, keyring, dry_run=True)
    if unreadable and not readable:
        raise UnknownSecret


async def first_binding(database: Database, keyring: Keyring) -> Binding:
    """Of instances that start at once, all get the first one's, and must know its secret."""
    proposed = Binding(secrets.token_hex(16), secret_ids=frozenset(keyring.keys("encryption")))
    binding = await write_postgres(database, proposed)
    require_known(keyring, binding.secret_ids)
    return binding


async def record(valkey: ValkeyClient, database: Database, binding: Binding) -> Binding:
    """Returns what both stores then hold."""
    in_postgres = await write_postgres(database, binding)
    if in_postgres.deployment_id != binding.deployment_id:
        raise ForeignStores
    in_valkey = await write_valkey(valkey, in_postgres)
    if in_valkey.deployment_id != binding.deployment_id:
        raise ForeignStores
    # Another may have been bound beside it at the same moment.
    await _check_alone(valkey, BINDING_KEY)
    return in_valkey
