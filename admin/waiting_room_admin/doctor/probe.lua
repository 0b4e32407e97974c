#!lua flags=allow-oom
-- Asks as the engine would: from a script, on a server that takes writes. It writes nothing.
return {redis.call('INFO'), redis.call('TIME')}
