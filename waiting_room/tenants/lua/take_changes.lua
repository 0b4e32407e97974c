#!lua flags=allow-oom
-- Drops the audit entries that Postgres now holds, and reads the next ones.
--   KEYS[1]: the stream; ARGV: how many to read, then the stream's ids of those to drop
--   reply:   {id, entry} for each

if #ARGV > 1 then redis.call('XDEL', KEYS[1], unpack(ARGV, 2)) end
local entries = {}
for index, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', ARGV[1])) do
  entries[index] = {entry[1], entry[2][2]}
end
return entries
