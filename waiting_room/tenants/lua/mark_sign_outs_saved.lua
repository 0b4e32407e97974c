#!lua flags=allow-oom
-- Lets a key's sign-outs expire now that Postgres has them, unless another came meanwhile.
--   KEYS: the key's sign-outs, and the marks
--   ARGV: the mark's name, its value before the sign-outs were read, and seconds to keep them

if redis.call('HGET', KEYS[2], ARGV[1]) == ARGV[2] then
  redis.call('HDEL', KEYS[2], ARGV[1])
  redis.call('EXPIRE', KEYS[1], ARGV[3])
end
