-- Keeps a code for a ticket, and drops the oldest when there are too many.
-- KEYS: the ticket's codes, a sorted set of digests by deadline
-- ARGV: the code's digest, its life in milliseconds, the most codes kept
local codes, digest, life_ms, most = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

redis.call('ZADD', codes, clock_us() + life_ms * 1000, digest)
redis.call('ZREMRANGEBYRANK', codes, 0, -most - 1)
redis.call('PEXPIRE', codes, life_ms)
