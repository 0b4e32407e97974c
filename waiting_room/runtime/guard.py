"""Repeats the start's checks while a process runs, since stores get changed and swapped."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from waiting_room.errors import SetupError, Unavailable
from waiting_room.runtime import ownership
from waiting_room.stores.binding import (
    Binding,
    read_postgres,
    read_valkey,
    write_postgres,
    write_valkey,
)
from waiting_room.stores.postgres.database import Database
from waiting_room.stores.postgres.migrate import migrate
from waiting_room.stores.valkey import ValkeyClient
from waiting_room.stores.valkey.requirements import UnfitValkey, require_fit
from waiting_room.tokens import Keyring

log = structlog.get_logger(__name__)

CHECK_SECONDS = 1.0


class Guard:
    def __init__(
        self, valkey: ValkeyClient, database: Database, keyring: Keyring, binding: Binding
    ) -> None:
        self._guarded_valkey = valkey
        self._valkey = valkey.for_checks()
        self._database = database
        self._keyring = keyring
        self._binding = binding
        valkey.pin(binding.deployment_id)
        database.deployment_id = binding.deployment_id
        database.needs_primary = True

    async def run(self, *, keeps_history: bool) -> None:
        """The process that `keeps_history` also keeps the binding in Postgres."""
        refuse_valkey = partial(self._refuse_valkey, keeps_history)
        # Not pinned, so that it can look into a database that has lost its binding.
        database = Database(self._database.dsn)
        database.needs_primary = True
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(_repeat(self._check_valkey, refuse_valkey))
                if keeps_history:
                    await _repeat(lambda: self._check_postgres(database), self._refuse_postgres)
        finally:
            await database.close()

    async def _check_valkey(self) -> None:
        held = await read_valkey(self._valkey)
        if held is None:
            await ownership.check_unbound_valkey(self._valkey, self._database)
        if held != self._binding:
            self._learn(await write_valkey(self._valkey, self._binding))
        usable = self._binding.secret_ids | self._binding.retired_ids
        ownership.require_known(self._keyring, usable)
        await require_fit(self._valkey)

    def _refuse_valkey(self, keeps_history: bool, fault: SetupError | None) -> None:
        # What a Valkey that may evict has acknowledged should reach history all the sooner.
        goes_on = fault is None or (keeps_history and isinstance(fault, UnfitValkey))
        self._guarded_valkey.refusal = None if goes_on else str(fault)

    async def _check_postgres(self, database: Database) -> None:
        held = await read_postgres(database)
        if held == self._binding:
            return
        if held is None:
            await ownership.check_pair(self._valkey, database)
            await migrate(database)
        self._learn(await write_postgres(database, self._binding))

    def _learn(self, held: Binding) -> None:
        if held.deployment_id != self._binding.deployment_id:
            raise ownership.ForeignStores
        self._binding = self._binding.merged(held)

    def _refuse_postgres(self, fault: SetupError | None) -> None:
        if fault:
            self._database.drop_connections()


async def _repeat(
    check: Callable[[], Awaitable[None]], act: Callable[[SetupError | None], None]
) -> None:
    """A store that does not answer leaves the last verdict in force."""
    last_cause = None
    while True:
        try:
            await check()
        except SetupError as fault:
            act(fault)
            if str(fault) != last_cause:
                log.error("store_refused", cause=str(fault))
            last_cause = str(fault)
        except Unavailable:
            pass
        except Exception:
            log.exception("store_check_failed")
        else:
            act(None)
            if last_cause:
                log.info("store_accepted")
            last_cause = None
        await asyncio.sleep(CHECK_SECONDS)
