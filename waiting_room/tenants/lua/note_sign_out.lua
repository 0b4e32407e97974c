#!lua flags=allow-oom
-- Ends a sign-in, and marks its key's sign-outs as not yet in Postgres.
--   KEYS: the key's sign-outs, and the marks
--   ARGV: the sign-in's id and expiry, the member that stands for all older sign-ins, the max
--         number of members, and the mark's name and value

redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
redis.call('PERSIST', KEYS[1])
if redis.call('ZCARD', KEYS[1]) > tonumber(ARGV[4]) then
  -- The two oldest become one member. An earlier one of its kind may be among them.
  local oldest = redis.call('ZPOPMIN', KEYS[1], 2)
  redis.call('ZADD', KEYS[1], 'GT', oldest[4], ARGV[3])
end
redis.call('HSET', KEYS[2], ARGV[5], ARGV[6])
