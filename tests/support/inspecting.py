"""Looks into the stores behind the service's back, and does maintenance's work by hand."""

import asyncpg
from valkey import Valkey

READERS = {
    b"string": lambda valkey, key: valkey.get(key),
    b"hash": lambda valkey, key: valkey.hgetall(key),
    b"set": lambda valkey, key: valkey.smembers(key),
    b"zset": lambda valkey, key: valkey.zrange(key, 0, -1),
    b"stream": lambda valkey, key: valkey.xrange(key),
    b"none": lambda valkey, key: None,
}


async def sql(deployment, statement, *values):
    connection = await asyncpg.connect(deployment.environment["database_url"])
    try:
        return [tuple(row) for row in await connection.fetch(statement, *values)]
    finally:
        await connection.close()


async def tables_holding(deployment, *texts):
    tables = await sql(deployment, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    searches = (
        f"(SELECT '{name}' FROM {name} AS whole WHERE whole::text LIKE ANY ($1) LIMIT 1)"
        for (name,) in tables
    )
    patterns = [f"%{text}%" for text in texts]
    return {name for (name,) in await sql(deployment, " UNION ALL ".join(searches), patterns)}


def valkey_of(deployment):
    return Valkey.from_url(deployment.environment["valkey_url"], socket_timeout=30)


def keys_holding(deployment, *texts):
    with valkey_of(deployment) as valkey:
        contents = {
            key: READERS[valkey.type(key)](valkey, key) for key in valkey.scan_iter(count=1000)
        }
    return {
        key.decode()
        for key, content in contents.items()
        if any(text in repr((key, content)) for text in texts)
    }


async def relay(services, queue_id):
    while await services.relay.relay(queue_id):
        pass
