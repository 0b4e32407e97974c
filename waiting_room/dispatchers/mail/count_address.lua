#!lua
-- Counts a recipient against one client's hour, which starts with its first.
--   KEYS[1]: the set of the client's recipients
--   ARGV:    the recipient, and how many an hour may hold
--   reply:   0, or the seconds until the hour ends if it is full

if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then return 0 end
local count = redis.call('SCARD', KEYS[1])
if count >= tonumber(ARGV[2]) then return math.max(1, redis.call('TTL', KEYS[1])) end
redis.call('SADD', KEYS[1], ARGV[1])
if count == 0 then redis.call('EXPIRE', KEYS[1], 3600) end
return 0
