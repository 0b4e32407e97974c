"""Fault tests rely on these servers breaking in just the way that was asked for."""

import psutil
import pytest

from tests.stores.embedded.users import ask_postgres, ask_valkey, eventually, processes_in
from tests.support.stores import PostgresServer, ValkeyServer


def test_freeze_kill_and_restart(tmp_path):
    with ValkeyServer(tmp_path, "--hz", 7) as valkey, PostgresServer(tmp_path) as postgres:
        assert ask_valkey(valkey.url, "INFO")["configured_hz"] == 7
        ask_valkey(valkey.url, "SET", "kept", "yes")
        database = postgres.create_database()
        ask_postgres(database, "CREATE TABLE kept AS SELECT 'yes' AS answer")

        postgres.freeze()
        family = psutil.Process(postgres.pid).children()
        eventually(lambda: {process.status() for process in family} - {"zombie"} == {"stopped"})
        postgres.thaw()
        assert ask_postgres(database, "SELECT true")

        valkey.kill()
        postgres.kill()
        assert processes_in(tmp_path) == []
        with pytest.raises(ConnectionRefusedError):
            ask_postgres(database, "SELECT true")

        valkey.start()
        postgres.start()
        assert ask_valkey(valkey.url, "GET", "kept") == "yes"
        assert ask_postgres(database, "SELECT answer FROM kept") == "yes"
