#!lua flags=allow-oom
-- Keeps an audit entry until Postgres has it.
--   KEYS[1]: the stream; ARGV: the most entries that it may hold, and the entry

return redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[1], '*', 'v1', ARGV[2])
