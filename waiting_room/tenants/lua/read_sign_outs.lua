#!lua flags=no-writes
-- Reads a key's sign-outs that Postgres may lack.
--   KEYS: the key's sign-outs, and the marks; ARGV: the mark's name
--   reply: nil, or the mark's value and {id, expiry, id, expiry, …}

local mark = redis.call('HGET', KEYS[2], ARGV[1])
return mark and {mark, redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')}
