#!lua flags=allow-oom
-- Asks as the engine would: from a script, on a server that takes writes. It writes nothing.
--   ARGV:  the sections of INFO
--   reply: {what the user may not do, INFO, TIME}

local info, time = redis.pcall('INFO', unpack(ARGV)), redis.pcall('TIME')
local refused = {}
if type(info) ~= 'string' then table.insert(refused, 'INFO') end
if time.err then table.insert(refused, 'TIME') end
for _, words in ipairs({{'PUBLISH', 'wr:wake', ''}, {'SUBSCRIBE', 'wr:wake'}}) do
  local is_known, is_allowed = pcall(redis.acl_check_cmd, unpack(words))
  if is_known and not is_allowed then table.insert(refused, words[1]) end
end
if #refused > 0 then return {refused, '', {0, 0}} end
return {refused, info, time}
