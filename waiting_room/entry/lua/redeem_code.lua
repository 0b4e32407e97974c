-- Spends a code. Returns 1 if it was still good, else 0.
-- KEYS: the ticket's codes
-- ARGV: the code's digest
local codes, digest = KEYS[1], ARGV[1]

local deadline_us = redis.call('ZSCORE', codes, digest)
redis.call('ZREM', codes, digest)
return (deadline_us and tonumber(deadline_us) > clock_us()) and 1 or 0
