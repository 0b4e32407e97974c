"""Processes that use a data folder, and ways to look at its servers from outside."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import asyncpg
import psutil
import valkey

USER = """
import json, signal, sys
from waiting_room.stores.embedded.stores import open_stores
from waiting_room.settings import Settings
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with open_stores(Settings(data_dir=sys.argv[1])) as settings:
    secret = settings.secret.get_secret_value()
    print(json.dumps([settings.valkey_url, settings.database_url, secret]), flush=True)
    sys.stdin.read()
"""


@contextmanager
def other_user(folder):
    """A process that uses the folder's stores until its standard input closes."""
    with subprocess.Popen(
        [sys.executable, "-c", USER, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        yield process


def stores_of(user):
    return json.loads(user.stdout.readline())


def ask_valkey(url, *command):
    with valkey.from_url(url, decode_responses=True) as client:
        return client.execute_command(*command)


def ask_postgres(url, query):
    async def ask():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(query)
        finally:
            await connection.close()

    return asyncio.run(ask())


def processes_in(folder):
    """Keepers and servers: each has a file of the data folder open."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(file.path.startswith(f"{folder}/") for file in process.open_files()):
                found.append(process)
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError, valkey.ValkeyError, asyncpg.PostgresError):
            if outcome := condition():
                return outcome
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
