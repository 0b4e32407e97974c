#!lua flags=no-writes
-- Looks for a waiting room in the server's other databases.
--   ARGV:  the number of our own database, and the keys that would show one
--   reply: the number of such a database, or nil

local keyspace = redis.pcall('INFO', 'keyspace')
if type(keyspace) ~= 'string' then return nil end
for number in string.gmatch(keyspace, 'db(%d+):') do
  if number ~= ARGV[1] and redis.pcall('SELECT', number).ok then
    if redis.call('EXISTS', unpack(ARGV, 2)) > 0 then return number end
  end
end
