-- Single-use codes. The last key holds a ticket's codes of one kind, as digests by deadline, and
-- ARGV[2] is a code's digest.
-- @include queue

-- Drops the oldest when there are too many.
local function keep_code(life_ms, max_codes)
  local codes, deadline_us = KEYS[#KEYS], clock_us() + life_ms * 1000
  redis.call('ZADD', codes, deadline_us, ARGV[2])
  redis.call('ZREMRANGEBYRANK', codes, 0, -max_codes - 1)
  -- The sweep removes the key. Its expiry is only for a queue that is deleted first.
  redis.call('EXPIRE', codes, 86400)
  redis.call('ZADD', CODES, 'GT', math.ceil(deadline_us / 1000), codes)
end
