-- Keeps a way-back code for a ticket, and drops the oldest when there are too many.
--   the last key: the ticket's codes, a sorted set of digests by deadline
--   ARGV[2]:      the code's digest
--   args:         life_ms, max_codes
-- @include queue

local codes, deadline_us = KEYS[#KEYS], clock_us() + args.life_ms * 1000
redis.call('ZADD', codes, deadline_us, ARGV[2])
redis.call('ZREMRANGEBYRANK', codes, 0, -args.max_codes - 1)
-- The sweep removes the key. Its expiry is only for a queue that is deleted first.
redis.call('EXPIRE', codes, 86400)
redis.call('ZADD', CODES, 'GT', math.ceil(deadline_us / 1000), codes)
