-- Spends a transfer code. Whoever spent it may ask again, since the reply may be lost.
--   the last key: the ticket's transfer codes
--   ARGV[2]:      the code's digest
--   ARGV[3]:      the digest of the code and the caller's idempotency key, which takes its place
--   reply:        1 if it was still good, else 0

local codes = KEYS[#KEYS]
local deadline_us = redis.call('ZSCORE', codes, ARGV[2])
if deadline_us then
  redis.call('ZADD', codes, deadline_us, ARGV[3])
  redis.call('ZREM', codes, ARGV[2])
else
  deadline_us = redis.call('ZSCORE', codes, ARGV[3])
end
return (deadline_us and tonumber(deadline_us) > clock_us()) and 1 or 0
