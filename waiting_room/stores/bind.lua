#!lua flags=allow-oom
-- Writes the binding, unless it has changed since it was read.
--   KEYS[1]: the binding; ARGV: the four fields as read, or empty, and then as they shall be
--   reply:   1 if it was written

local fields = {'deployment', 'generation', 'secrets', 'retired'}
local stored = redis.call('HMGET', KEYS[1], unpack(fields))
for index = 1, #fields do
  if (stored[index] or '') ~= ARGV[index] then return 0 end
end
for index, field in ipairs(fields) do
  redis.call('HSET', KEYS[1], field, ARGV[#fields + index])
end
return 1
