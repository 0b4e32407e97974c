"""A primary Postgres, and a spare that becomes its standby or its snapshot."""

import asyncio
import shutil
from contextlib import ExitStack

import asyncpg

from tests.support.sentinel import wait_for
from tests.support.stores import PostgresServer
from waiting_room.stores.embedded.postgres_server import run_tool

OTHERS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


def ask(server, sql):
    async def first_value():
        connection = await asyncpg.connect(server.url, timeout=30, command_timeout=60)
        try:
            return await connection.fetchval(sql)
        finally:
            await connection.close()

    return asyncio.run(first_value())


class PostgresPair(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.primary = self.enter_context(PostgresServer(folder / "postgres-0"))
        self.spare = PostgresServer(folder / "postgres-1")
        self.callback(self.spare.stop)

    def copy(self, *options):
        """Starts the spare on a copy of the primary as it is now."""
        spare = self.spare
        spare.stop()
        shutil.rmtree(spare.data, ignore_errors=True)
        program = spare.program.with_name("pg_basebackup")
        quickly = "--checkpoint=fast", "--no-sync", "--no-manifest"
        places = f"--dbname={self.primary.url}", f"--pgdata={spare.data}"
        run_tool([program, *places, *quickly, *options], seconds=120)
        spare.start()

    def swap(self):
        self.primary, self.spare = self.spare, self.primary

    def switch_over(self):
        """Loses nothing. The old primary keeps its connections, and refuses their writes."""
        old, new = self.primary, self.spare
        self.copy("--write-recovery-conf")
        wait_for(lambda: ask(old, "SELECT count(*) FROM pg_stat_replication"), "the standby")
        ask(old, "ALTER SYSTEM SET default_transaction_read_only = on")
        ask(old, "SELECT pg_reload_conf()")
        wait_for(lambda: ask(old, "SHOW transaction_read_only") == "on", "the new setting")
        # A transaction that began before this could still commit.
        earlier = f"{OTHERS} AND xact_start < '{ask(old, 'SELECT now()')}'"
        ask(old, "SELECT pg_sleep(0.3)")
        wait_for(lambda: not ask(old, f"SELECT count(pg_terminate_backend(pid)) {earlier}"), "them")
        written = ask(old, "SELECT pg_current_wal_lsn()::text")
        wait_for(lambda: ask(new, f"SELECT pg_last_wal_replay_lsn() >= '{written}'"), "its replay")
        assert ask(new, "SELECT pg_promote()")
        self.swap()

    def wait_until_spare_is_unused(self):
        wait_for(lambda: not ask(self.spare, f"SELECT count(*) {OTHERS}"), "its clients to leave")
